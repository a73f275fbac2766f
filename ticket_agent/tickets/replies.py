"""Putting a person's reply together as one value, and refusing it if the facts are no longer those that they saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.reasons import parts_of
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.knowledge.outdated import NO_LONGER_PUBLIC, OUTDATED, article_states, why_outdated
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types.decisions import Decision
from ticket_agent.storage.types.drafts import CorrectionOf, Draft, Source, staff_draft, with_action
from ticket_agent.tickets.actions.approval import RequestedAction, approve_call, check_amounts, check_reply_against
from ticket_agent.tickets.attachments import files_for_reply
from ticket_agent.tickets.incoming import CleanText
from ticket_agent.tickets.requester import addresses_of, recipients_of

LONGEST_REPLY = 50_000


# These repeat `Source` and `Correction` as models, because they arrive from a form and must be checked and cleaned.
class _Source(BaseModel):
    article: CleanText
    version: int


class _Correction(BaseModel):
    fork: CleanText
    opening: CleanText


class ReplyOrigin(BaseModel):
    """What a text was written from. It stays with the text when that is set aside or put back."""

    sources: list[_Source] = Field([], max_length=20)
    correction: _Correction | None = None

    @classmethod
    def of(cls, draft: Draft | None) -> ReplyOrigin:
        return cls.model_validate(draft or {})


@dataclass(frozen=True)
class SendOptions:
    """All of a reply but its text, and what the page promised when it was approved."""

    # For these two, None stands for the draft's own.
    files: Sequence[int] | None = None
    origin: ReplyOrigin | None = None
    # What must succeed before it leaves.
    action: RequestedAction | None = None
    # Which of the ticket's addresses a mail goes to.
    to: str | None = None
    # How long the reply waits in the outbox before its first attempt.
    undo_seconds: float = 0
    # An address for replies is set, so that nothing else may count as delivering it.
    has_receiver: bool = False
    # The page said that it would be posted to that address.
    promised_receiver: bool = False
    # Nobody has looked at the ticket: a rerun sends a reply again that was approved before.
    is_rerun: bool = False
    # Whether the page said that nothing would be sent. None if the caller names no mode.
    shadow: bool | None = None
    # The new versions of cited articles that the reviewer was told of. None for a caller with no page, which is told
    # through the reason for the review.
    known_versions: Mapping[str, int] | None = None


def approve(
    session: Session, actor: Actor, ticket: Ticket, decision: Decision, text: str | None, sending: SendOptions
) -> Draft:
    """Fills the decision in, and returns the reply."""
    shadow = installation(session).shadow
    if sending.shadow not in (None, shadow):
        raise Conflict(
            "Shadow mode has been turned on, so this would not be sent. Nothing was decided."
            if shadow
            else "Shadow mode has ended, so this would now be sent to the customer. Nothing was decided."
        )
    if sending.promised_receiver and not sending.has_receiver:
        raise Conflict("The address for replies has been removed, so this would not be posted. Nothing was decided.")
    reply = _with_text(ticket.draft, text, sending.origin)
    if files := files_for_reply(session, ticket, sending.files):
        reply["files"] = files
    if sending.to or addresses_of(ticket):
        reply["recipients"] = recipients_of(ticket, sending.to)
        if len(addresses_of(ticket)) > 1:
            ticket.route = (ticket.route or {}) | {"to": reply["recipients"]["to"]}
    approved = approve_call(session, actor, ticket, sending.action) if sending.action else None
    if sending.action:
        check_amounts(reply["text"], sending.action)
    check_reply_against(session, ticket, reply, approved)
    if shadow:
        decision["in_shadow"] = True
    elif approved:
        decision["approved_call"] = approved
    decision["draft"] = reply = with_action(reply, approved["call"] if approved else None)
    decision["cited"] = _cited(session, ticket, reply["sources"], sending.known_versions)
    decision["undo_seconds"], decision["for_receiver"] = sending.undo_seconds, sending.has_receiver
    return reply


def is_staff_work(draft: Draft) -> bool:
    """Whether a new draft would lose something that staff wrote, attached or still have to approve."""
    return draft["kind"] == "staff" or "action" in draft or "files" in draft


def _with_text(draft: Draft | None, text: str | None, origin: ReplyOrigin | None) -> Draft:
    if text is not None:
        text = checked_text(text, "The reply", LONGEST_REPLY)
    elif draft and draft["text"]:
        text = draft["text"]
    else:
        raise InvalidInput("This ticket has no draft. Give the text of the reply.")
    is_unchanged = draft is not None and draft["text"] == text
    origin = ReplyOrigin.of(draft) if is_unchanged or origin is None else origin
    reply = staff_draft(text, [Source(article=one.article, version=one.version) for one in origin.sources])
    if draft and is_unchanged:
        reply.update({"kind": draft["kind"], "cited_text": draft["cited_text"], "findings": draft["findings"]})
    if origin.correction:
        reply["correction"] = CorrectionOf(fork=origin.correction.fork, opening=origin.correction.opening)
    return reply


def _cited(session: Session, ticket: Ticket, sources: list[Source], known: Mapping[str, int] | None) -> list[Source]:
    """The versions that must be current when the reply leaves. A change that the reviewer knows of is accepted."""
    current = article_states(session, [source["article"] for source in sources])
    told = [part["data"] for part in parts_of(ticket.review_reason) if part["code"] in OUTDATED]
    accepted = {one["article"]: one["version"] for one in told} if known is None else known
    cited = []
    for source in sources:
        if (article := current.get(source["article"])) is None:
            raise InvalidInput(f"There is no article {source['article'][:200]!r}.")
        if accepted.get(article.article_id) == article.version:
            if article.status == "published":
                cited.append(Source(article=article.article_id, version=article.version))
        elif known is not None and why_outdated(source, article):
            now = NO_LONGER_PUBLIC.get(article.status, "has changed since the draft was made")
            raise Conflict(
                f"This reply rests on “{article.title}”, which {now}. Redraft it, or send it knowingly.",
                unless=("known", f"{article.version} {article.article_id}"),
            )
        else:
            cited.append(source)
    return cited
