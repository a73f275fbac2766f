"""Verdicts: what staff's decisions say about drafts. Earned autonomy, backtests and insights all count them."""

import re
from collections.abc import Collection
from uuid import UUID

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.autonomy import Review, Verdict
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Decision

# A name is up to three words, none starting in lower case: "Rita Moreno", but not "Sale items excluded".
_NAME = r"(?-i:[^\W\d_a-z][^\W\d_]*\.?(?:[ '-][^\W\d_a-z][^\W\d_]*\.?){0,2})"
_GREETING = re.compile(
    r"(?:(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)"
    r"|hallo|guten tag|lieber?|bonjour|hola|ciao|olá|beste)"
    rf"(?: {_NAME})?[,!.:\n]|\w{{0,8}}[，,]? ?(?:您好|你好)[，,！!：:。\n])\s*",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    r"\n(?:(?:best|kind|warm)(?: regards| wishes)?|regards|(?:many )?thanks|thank you|cheers|(?:yours )?sincerely|--"
    r"|viele grüße|mit freundlichen grüßen|cordialement|saludos|cordiali saluti|祝好|此致|谢谢)"
    rf"[ ,.!，！。]*(?:{_NAME})?(?:\n+{_NAME}){{0,2}}\Z",
    re.IGNORECASE,
)


def without_courtesies(text: str) -> str:
    """A reply without its greeting and its signature."""
    text = text.strip()
    if greeting := _GREETING.match(text):
        text = text[greeting.end() :]
    sign_off = _SIGN_OFF.search(text, max(len(text) - 200, 0))
    return text[: sign_off.start() if sign_off else None].strip()


def verdict_on(
    draft: str | None,
    reply: str | None,
    *,
    automatic: bool = False,
    recategorised: bool = False,
    other_action: bool = False,
    reworded: bool | None = None,
    can_ask: bool = True,
) -> Verdict:
    """The verdict on a draft, given the reply that was decided on, if any.

    `reworded` is the reviewer's own answer to whether an edit kept the meaning. Without that answer, a real edit is
    `edited` if the reviewer can still be asked (`can_ask`), and `rewritten` otherwise.
    """
    if automatic:
        return "automatic"
    if recategorised:
        return "recategorised"
    if reply is None:
        return "closed"
    if draft is None:
        return "written"
    if other_action:
        return "rewritten"
    if reply.split() == draft.split():
        return "approved"
    if reworded or (reworded is None and substance_of(reply) == substance_of(draft)):
        return "reworded"
    return "edited" if reworded is None and can_ask else "rewritten"


def open_reviews(session: Session, tickets: Collection[Ticket]) -> dict[UUID, Review]:
    """The review of each ticket's current turn, by ticket id. A turn ends with a delivered reply or a closing."""
    turns = {ticket.id: ticket.asked_revision for ticket in tickets if ticket.settled_revision < ticket.asked_revision}
    if not turns:
        return {}
    latest = select(Review).where(Review.ticket_id.in_(turns), Review.asked_revision >= min(turns.values()))
    return {one.ticket_id: one for one in session.scalars(latest) if one.asked_revision == turns[one.ticket_id]}


def open_review(session: Session, ticket: Ticket) -> Review | None:
    return open_reviews(session, [ticket]).get(ticket.id)


def record_verdict(
    review: Review | None, ticket: Ticket, decision: Decision, *, reworded: bool | None, out_of_scope: bool
) -> Verdict | None:
    """The last decision on a turn sets the verdict, which is always about the turn's first draft."""
    # A correction is about an earlier reply, so a decision on it says nothing of this turn's draft.
    if review is None or review.verdict == "void" or "correction" in (ticket.draft or {}):
        return None
    reply = decision["draft"]
    recategorised = bool(out_of_scope and reply) or (decision["category"] or ticket.category) != review.category
    # Closing a ticket whose approved reply bounced, or may have arrived, is no complaint about the draft.
    if decision["action"] == "close" and review.answer is not None and not (recategorised or out_of_scope):
        return None
    review.answer, review.decided_at = reply["text"] if reply else None, func.now()
    if decision["action"] == "redraft" and review.draft and not recategorised:
        review.verdict = "rewritten"
    else:
        other_action = bool(reply and ticket.draft and reply.get("action") != ticket.draft.get("action"))
        review.verdict = verdict_on(
            review.draft, review.answer, recategorised=recategorised, other_action=other_action, reworded=reworded
        )
    return review.verdict


def record_external_verdict(session: Session, ticket: Ticket, answer: str | None) -> None:
    """Judges the draft by an answer or closing that staff made in another program.

    Staff may answer there just when a draft is wrong, so ignoring those turns would overrate the drafts. Their answer
    also replaces an approval whose reply has not arrived, because their answer is what the customer got.
    """
    review = open_review(session, ticket)
    if review is None or review.verdict == "void" or (review.verdict != "waiting" and answer in (None, review.answer)):
        return
    review.verdict = verdict_on(review.draft, answer, recategorised=ticket.category != review.category, can_ask=False)
    review.answer, review.decided_at = answer, func.now()


def void_reviews(session: Session, tickets: Collection[Ticket]) -> None:
    """Marks drafts that nobody will decide on, so that they count as neither right nor wrong."""
    for review in open_reviews(session, tickets).values():
        if review.verdict == "waiting":
            review.verdict, review.decided_at = "void", func.now()


def edited_review(session: Session, ticket_id: UUID) -> Review | None:
    """The ticket's latest review, if its reviewer has yet to say whether they reworded or rewrote the draft."""
    latest = session.scalar(select(Review).filter_by(ticket_id=ticket_id).order_by(Review.id.desc()).limit(1))
    return latest if latest and latest.verdict == "edited" else None


def classify_edit(session: Session, actor: Actor, ticket_id: UUID, *, reworded: bool) -> None:
    actor.require("reviewer")
    review = edited_review(session, ticket_id)
    if review is None:
        raise Conflict("This ticket has no edited draft that waits for an answer.")
    review.verdict, review.decided_at = "reworded" if reworded else "rewritten", func.now()
    audit.record(session, "reworded" if reworded else "rewritten", actor=actor.name, ticket_id=ticket_id)


def substance_of(text: str) -> str:
    """A reply without the parts that do not change its meaning: greeting, signature, case and spacing."""
    return " ".join(without_courtesies(text).casefold().split())
