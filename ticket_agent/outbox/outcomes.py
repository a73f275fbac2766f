"""Recording what became of an attempt."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.orders import Hold
from ticket_agent.storage.leases import after
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Message, Ticket

# Seconds before each further attempt: quick through a restart of the receiver, and about six hours in all.
RETRY_DELAYS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 3600, 3600, 3600, 3600)


@dataclass(frozen=True)
class Failure:
    cause: str
    permanent: bool = False
    retry_after: float = 0


@dataclass(frozen=True)
class Outcome:
    ticket_id: UUID
    item_id: int
    lease: UUID
    failure: Failure | None


def record_outcomes(session: Session, outcomes: Sequence[Outcome]) -> None:
    tickets = transitions.lock_by_id(session, [outcome.ticket_id for outcome in outcomes])
    pending = {
        item.id: item
        for item in session.scalars(
            select(OutboxItem).where(OutboxItem.ticket_id.in_(tickets), OutboxItem.state == "pending")
        )
    }
    for outcome in outcomes:
        item = pending.get(outcome.item_id)
        if item is None:
            continue
        ticket = tickets[item.ticket_id]
        # A success is a fact even if the lease has since passed on; a failure counts only for its holder.
        if outcome.failure is None:
            del pending[item.id]
            more_to_send = any(other.ticket_id == ticket.id for other in pending.values())
            _delivered(session, ticket, item, more_to_send=more_to_send)
        elif item.lease == outcome.lease:
            _failed(session, ticket, item, outcome.failure)


def abandon(session: Session, ticket: Ticket, item: OutboxItem, reason: str) -> None:
    """Stops a reply for good, and hands its text to staff unless the ticket has moved on."""
    item.state, item.lease, item.last_error = "failed" if item.attempts else "void", None, reason
    kind = "reply_failed" if item.attempts else "reply_voided"
    audit.record(session, kind, ticket_id=ticket.id, reason=reason, text=item.draft["text"])
    if ticket.status == "sending" and item.revision >= ticket.asked_revision:
        transitions.return_to_review(session, ticket, Hold(reason=reason, draft=item.draft))


def _delivered(session: Session, ticket: Ticket, item: OutboxItem, *, more_to_send: bool) -> None:
    item.state, item.lease, item.last_error = "delivered", None, None
    session.add(
        Message(
            ticket_id=ticket.id,
            revision=item.revision,
            author="staff" if item.actor else "assistant",
            actor=item.actor,
            text=item.draft["text"],
        )
    )
    transitions.reply_delivered(ticket, item.revision, more_to_send=more_to_send)


def _failed(session: Session, ticket: Ticket, item: OutboxItem, failure: Failure) -> None:
    if failure.permanent or item.attempts > len(RETRY_DELAYS):
        abandon(session, ticket, item, f"The reply could not be delivered: {failure.cause}")
        return
    delay = max(RETRY_DELAYS[item.attempts - 1] * random.uniform(0.8, 1.2), min(failure.retry_after, RETRY_DELAYS[-1]))
    item.lease, item.due_at, item.last_error = None, after(delay), failure.cause
    audit.record(session, "attempt_failed", ticket_id=ticket.id, attempt=item.attempts, reason=failure.cause)
