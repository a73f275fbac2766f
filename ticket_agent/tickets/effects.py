"""What a decision changes besides the ticket's status. Its entry in the log records this, and an undo takes it back."""

from collections.abc import Mapping
from typing import TypedDict
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.rules import add_rule, lift_block
from ticket_agent.base.reasons import Why
from ticket_agent.knowledge.triage.examples import ReviewedTicket, learn_from_reviews
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.audit import Event
from ticket_agent.storage.models.autonomy import Review, Verdict
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.models.triage import Category, Example


class EarlierExample(TypedDict):
    text: str
    subject: str
    category: str | None


class EarlierVerdict(TypedDict):
    review: int
    verdict: Verdict
    answer: str | None


class Effects(TypedDict, total=False):
    """Only what the decision changed is present, with the value that it had before."""

    # The ticket's example for the classifier. None if it had none.
    example: EarlierExample | None
    # The evidence for autonomy.
    verdict: EarlierVerdict
    spam: bool
    # Whether the sender was blocked.
    blocked: bool
    # The address that had been chosen for replies by mail.
    to: str | None


def note_examples(session: Session, effects: Mapping[UUID, Effects]) -> None:
    """Call this before the examples of these tickets are replaced or removed."""
    examples = select(Example.ticket_id, Example.text, Example.subject, Example.category)
    found = {row.ticket_id: row for row in session.execute(examples.where(Example.ticket_id.in_(effects)))}
    for ticket_id, its in effects.items():
        row = found.get(ticket_id)
        its.setdefault(
            "example", EarlierExample(text=row.text, subject=row.subject, category=row.category) if row else None
        )


def decision_event(session: Session, ticket: Ticket, revision: int) -> Event | None:
    """The entry of the decision that raised the ticket to this revision."""
    decided = select(Event).filter_by(ticket_id=ticket.id, kind="decision")
    return session.scalar(decided.where(Event.detail["revision"].as_string() == str(revision - 1)))


def take_back(session: Session, actor: Actor, ticket: Ticket, effects: Effects) -> None:
    if "example" in effects:
        session.execute(delete(Example).filter_by(ticket_id=ticket.id))
        example = effects["example"]
        if example and (example["category"] is None or session.get(Category, example["category"])):
            learn_from_reviews(session, [ReviewedTicket(ticket.id, **example)])
    if (earlier := effects.get("verdict")) and (review := session.get(Review, earlier["review"])):
        review.verdict, review.answer, review.decided_at = earlier["verdict"], earlier["answer"], func.now()
    ticket.spam = effects.get("spam", ticket.spam)
    if "to" in effects:
        ticket.route = (ticket.route or {}) | {"to": effects["to"]}
    if effects.get("blocked") is False:
        lift_block(session, actor, ticket.id)
    elif effects.get("blocked"):
        add_rule(session, actor, "sender", ticket.customer["email"], "spam", ticket_id=ticket.id)
    # The decision may have caused a waiting notice to be dropped. The customer still waits, so let it be sent.
    dropped = delete(OutboxItem).filter_by(ticket_id=ticket.id, kind="notice", state="void")
    if session.scalar(
        dropped.where(OutboxItem.reason["code"].astext == Why.NOBODY_WAITS.code).returning(OutboxItem.id)
    ):
        ticket.told_to_wait = False
