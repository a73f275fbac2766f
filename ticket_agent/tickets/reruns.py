"""Running many waiting tickets again in one act."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.knowledge.articles import current_versions
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.orders import new_decision
from ticket_agent.tickets import decisions, transitions
from ticket_agent.tickets.models import IN_REVIEW, Ticket


@dataclass
class Rerun:
    redrafted: int = 0
    sent_again: int = 0
    # Left in review as they are, because staff wrote their text.
    kept: int = 0

    def __str__(self) -> str:
        return f"{self.redrafted} redrafted, {self.sent_again} sent again, {self.kept} left with staff's own text."


def rerun_failed(session: Session, actor: Actor) -> Rerun:
    """For after an outage. Approved replies that did not arrive go again under their old id; the rest is redrafted."""
    actor.require("admin")
    rerun = Rerun()
    for ticket in transitions.lock_tickets(session, IN_REVIEW & Ticket.failure.is_not(None)):
        if undelivered := _undelivered_reply(session, ticket):
            sending = decisions.Sending(undelivered.attachments)
            decisions.decide(session, actor, ticket.id, revision=ticket.revision, action="approve", sending=sending)
            rerun.sent_again += 1
        elif _redraft(session, actor, ticket):
            rerun.redrafted += 1
        else:
            rerun.kept += 1
    retrying = (
        select(OutboxItem.id)
        .where(OutboxItem.state == "pending", OutboxItem.lease.is_(None), OutboxItem.attempts > 0)
        .with_for_update(skip_locked=True)
    )
    hurried = update(OutboxItem).where(OutboxItem.id.in_(retrying)).values(due_at=func.now()).returning(OutboxItem.id)
    rerun.sent_again += len(session.scalars(hurried).all())
    audit.record(session, "rerun", actor=actor.name, redrafted=rerun.redrafted, sent_again=rerun.sent_again)
    return rerun


def redraft_all(session: Session, actor: Actor, which: ColumnElement[bool]) -> int:
    return sum(_redraft(session, actor, ticket) for ticket in transitions.lock_tickets(session, IN_REVIEW & which))


def _undelivered_reply(session: Session, ticket: Ticket) -> OutboxItem | None:
    """Only one that the receiver did not take. One that was held back has lost its authority."""
    last = session.scalar(
        select(OutboxItem).filter_by(ticket_id=ticket.id, kind="reply").order_by(OutboxItem.id.desc()).limit(1)
    )
    if not (last and last.undeliverable and last.revision >= ticket.asked_revision and last.draft == ticket.draft):
        return None
    versions = current_versions(session, [source["article"] for source in last.cited])
    return last if all(versions.get(source["article"]) == source["version"] for source in last.cited) else None


def _redraft(session: Session, actor: Actor, ticket: Ticket) -> bool:
    if ticket.draft and ticket.draft["kind"] == "staff":
        return False
    audit.record(session, "run_again", actor=actor.name, ticket_id=ticket.id)
    if ticket.confidence is None:
        transitions.start_over(session, ticket)
    else:
        decision = new_decision(actor.name, ticket.revision + 1, "redraft")
        decision["as_before"] = True
        transitions.staff_decided(session, ticket, decision)
    return True
