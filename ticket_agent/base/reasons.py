"""Why a ticket waits for a person, or a reply did not leave.

A reason is stored as a code with data, and code branches on those alone. Its sentence is made when it is shown, so
sentences can be reworded freely. The codes and the names of their data are a stored format.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, unique
from typing import Any, TypedDict


class Reason(TypedDict):
    code: str
    data: dict[str, Any]


@unique
class Why(Enum):
    """Every code, with its sentence. Calling one makes a reason: `Why.ALWAYS_REVIEWED(category="shipping")`."""

    # What a channel knows of a message.
    FORGED = "The mail failed sender authentication, and may be forged"
    FROM_A_FORM = "The address comes from a form, and is unverified"
    UNREADABLE = "The mail could not be read. {cause}"
    NO_SENDER = "The mail names no sender"
    FROM_A_MACHINE = "A machine may have sent this ({signs})"
    FROM_OURSELVES = "The mail comes from our own address"
    MAIL_LOOP = "The same text keeps arriving from this domain, as in a mail loop"
    HAS_FILES = "The {what} has attachments, which the assistant cannot read"
    OTHER_WRITER = "Someone other than the requester wrote this"
    COPY_BOUNCED = "The copy to {address} bounced: {cause}"
    OTHERS_THREAD = "The mail answers one that was meant for someone else"
    REPLY_TO_DIFFERS = "The mail asks for replies to go to another address, so a person chooses where this one goes"
    CHATWOOT_NOTES_MODE = "Chatwoot is in notes mode"
    CHATWOOT_AGENT_HAS_IT = "An agent has this conversation in Chatwoot"
    CHATWOOT_CANNOT_REPLY = "Chatwoot cannot reply on this conversation just now"
    OLDER_THAN_RESTORE = "This mail is older than a restore, and may have been answered before it"
    RESTORED = "Restored from a backup: this may have been answered since"
    FROM_SHADOW_MODE = "Left over from shadow mode: this may have been answered elsewhere"

    # The conversation.
    TAKEN_OVER = "Staff have taken this conversation over"
    ASKED_FOR_PERSON = "The customer asked for a person"
    ASKED_FOR_PERSON_EARLIER = "The customer asked for a person earlier"
    WAS_IN_REVIEW = "It has been in review, so only a person can send the reply"
    TOO_LONG = "The message is too long for the assistant to read in full"

    # Policies.
    NO_CATEGORY = "Tickets without a category are reviewed"
    MODEL_CHOSE_CATEGORY = "The chat model chose the category"
    ALWAYS_A_PERSON = "A person always answers {category} tickets"
    ALWAYS_REVIEWED = "Every {category} reply is reviewed"
    CHOSEN_FOR_REVIEW = "Chosen for review among the {category} replies"
    LOW_CONFIDENCE = "Confidence is {confidence:.0%}, and {category} replies need {threshold:.0%}"
    SENDING_STOPPED = "Automatic sending is stopped"
    INCIDENT = "An incident notice suspends automatic {category} replies"
    WOULD_HAVE_LEFT = "Shadow mode: this would have been sent without review"
    WOULD_SEND = "Would be sent without review"

    # The search and the draft.
    NO_DRAFT = "There is no draft"
    NO_ARTICLE = "No article answers this"
    NO_INDEX = "The search index is unavailable or being rebuilt."
    WEAK_MATCH = "The best article is only a weak match."
    FOLLOW_UP_NOT_COVERED = (
        "The best article fits the earlier question, but may not cover what the follow-up asks about."
    )
    AMBIGUOUS_MATCH = "Two articles match about equally well."
    MODEL_FOUND_NO_ANSWER = "The chat model found no answer to this question in the articles."
    MODEL_WROTE_NOTHING = "The chat model wrote nothing but citations."
    MODEL_FAILED = "The chat model {model} {cause}."
    CHECK_FAILED = "{finding}"
    CHECK_FAILED_TWICE = "The chat model's draft failed a check. {finding}"

    # Look-ups and actions.
    LOOKUP_FAILED = "The look-up {tool} {cause}"
    LOOKUPS_USED_UP = "The chat model used up its look-ups"
    LOOKUP_IS_REVIEWED = "Replies that use {tool} are reviewed"
    ACTION_PROPOSED = "The action {tool} needs approval"
    ACTION_OUT_OF_LIMITS = "The chat model proposed {tool} outside its limits. {cause}"
    ACTION_UNSETTLED = "An action for this customer has no known outcome"
    ACTION_MENTIONED = "The draft speaks of an earlier action"
    ACTION_FAILED = "The action was not carried out: {cause}"
    ACTION_IN_DOUBT = "The action may or may not have happened: {cause}"
    ACTION_DONE_ELSEWHERE = "The same action was carried out from another ticket meanwhile"
    ACTION_CONFIRMED = "{actor} found that it happened"
    ACTION_RULED_OUT = "{actor} found that it did not happen"

    # Runs that did not end.
    OUT_OF_TIME = "The assistant did not finish within {seconds:g} s"
    OUT_OF_STEPS = "The assistant did not finish within {steps} steps"
    KEEPS_FAILING = "Handling this ticket failed {attempts} times: {cause}"
    REHEARSAL_FAILED = "It could not be run: {cause}"

    # What staff did. If one of these reasons has an `actor`, the ticket's history credits the step to that person.
    REDRAFTED = "Redrafted for review"
    REOPENED = "Reopened"
    UNDONE = "Sending was undone"
    WITHDRAWN = "The reply was withdrawn"
    FORKED = "A fork always waits for review"
    ADOPTED = "Adopted from a fork"
    CORRECTION = "A correction: the earlier reply relied on a wrong article"

    # Why something in the outbox was held back.
    CUSTOMER_WROTE_AGAIN = "The customer wrote again"
    STAFF_ANSWERED_FIRST = "Staff answered first"
    ANSWERED_ELSEWHERE = "Staff answered elsewhere"
    ARRIVED_MEANWHILE = "The same reply has arrived meanwhile"
    CLOSED_ELSEWHERE = "Staff closed the conversation elsewhere"
    MESSAGE_ERASED = "A message was erased"
    RECIPIENTS_CHANGED = "The recipients were changed"
    SHADOW_IS_ON = "Shadow mode is on"
    NOTICES_OFF = "Notices were turned off"
    NOBODY_WAITS = "The customer no longer waits"
    CAP_REACHED = "This {whose} has had {most} automatic replies in {window}"
    ARTICLE_CHANGED = "The article {article} changed before the reply left"
    ARTICLE_INTERNAL = "The article {article} is now internal: it is for staff only"
    ARTICLE_UNPUBLISHED = "The article {article} is no longer published: it is now {status}"

    # What became of a delivery. `kind` is that of the outbox item.
    NOT_DELIVERED_YET = "The reply has not been delivered yet: {cause}"
    UNDELIVERABLE = "The {kind} could not be delivered: {cause}"
    IN_DOUBT = "The {kind} may or may not have arrived: {cause}"
    MAY_HAVE_ARRIVED = "An earlier attempt may have arrived"
    BOUNCED = "The {kind} bounced: {cause}"
    COPY_REFUSED = "The copy to {address} was refused, so it may not have arrived there: {cause}"

    SEVERAL = "{reasons}"
    # A sentence that was stored before reasons had codes, and that matches no code.
    RECORDED = "{text}"

    def __call__(self, **data: Any) -> Reason:
        return Reason(code=self.code, data=data)

    @property
    def code(self) -> str:
        return self.name.lower()

    def is_in(self, reason: Reason | None) -> bool:
        return any(part["code"] == self.code for part in parts_of(reason))


def combine_reasons(reasons: Iterable[Reason | None]) -> Reason | None:
    parts = [part for reason in reasons for part in parts_of(reason)]
    return Why.SEVERAL(reasons=parts) if len(parts) > 1 else next(iter(parts), None)


def add_reason(reason: Reason, other: Reason | None) -> Reason:
    return combine_reasons([reason, other]) or reason


def parts_of(reason: Reason | None) -> Iterator[Reason]:
    if reason:
        yield from reason["data"]["reasons"] if reason["code"] == Why.SEVERAL.code else [reason]


def explain(reason: Reason | None) -> str:
    """The sentence for a person, or an empty string for no reason."""
    *first, last = [Why[part["code"].upper()].value.format(**part["data"]) for part in parts_of(reason)] or [""]
    return " ".join([*(sentence.removesuffix(".") + "." for sentence in first), last])
