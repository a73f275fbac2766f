"""What staff do to a ticket short of deciding on it, and the locks that every act of staff starts with."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import update
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.accounts.users import get_reviewer
from ticket_agent.storage.models.statuses import OPEN, TicketMove
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import transitions
from ticket_agent.tickets.effects import decision_event
from ticket_agent.tickets.search import index_texts

LONGEST_SNOOZE = timedelta(days=365)


def assign(session: Session, actor: Actor, ticket_id: UUID, user_id: int | None) -> None:
    ticket = lock_for_staff(session, actor, ticket_id)
    user = get_reviewer(session, user_id) if user_id else None
    ticket.assignee_id = user.id if user else None
    audit.record(session, "assigned", actor=actor.name, ticket_id=ticket.id, to=user.email if user else None)


def snooze(
    session: Session, actor: Actor, ticket_id: UUID, until: datetime | None, revision: int | None = None
) -> None:
    """Hides a ticket from the queue. It comes back early if the customer writes, or if its deadline passes."""
    ticket = lock_for_staff(session, actor, ticket_id)
    ticket.move(TicketMove.SNOOZE)
    if until and revision is not None and ticket.asked_revision > revision:
        raise Conflict("The customer wrote again. Read their message before you snooze this ticket.")
    if until and not timedelta() < until - datetime.now(UTC) <= LONGEST_SNOOZE:
        raise InvalidInput("Choose a time within the next year.")
    ticket.snoozed_until = until
    audit.record(session, "snoozed" if until else "unsnoozed", actor=actor.name, ticket_id=ticket.id)


def add_note(session: Session, actor: Actor, ticket_id: UUID, text: str) -> None:
    ticket, text = lock_for_staff(session, actor, ticket_id), checked_text(text, "The note", 50_000)
    note = Message(
        ticket_id=ticket.id, revision=ticket.revision, author="staff", actor=actor.name, kind="note", text=text
    )
    session.add(note)
    index_texts(session, [(ticket.id, text)])


def take_over(session: Session, actor: Actor, ticket_id: UUID, taken: bool) -> None:
    """While a ticket is taken over, it is drafted only on request, and its automatic replies are stopped."""
    ticket = lock_for_staff(session, actor, ticket_id)
    ticket.taken_over = taken
    if taken and actor.user_id:
        ticket.assignee_id = actor.user_id
    audit.record(session, "taken_over" if taken else "handed_back", actor=actor.name, ticket_id=ticket.id)


def dismiss_failure(session: Session, actor: Actor, ticket_id: UUID) -> None:
    """Hides the warning that a reply did not reach everyone. An open ticket's failure stays until it is resolved."""
    ticket = lock_for_staff(session, actor, ticket_id)
    ticket.unsent = None
    if ticket.failure and ticket.status not in OPEN:
        ticket.failure = None
        audit.record(session, "failure_dismissed", actor=actor.name, ticket_id=ticket.id)


def confirm_identity(session: Session, actor: Actor, ticket_id: UUID, *, revision: int) -> Ticket:
    """Verifies the requester's messages so far. A later message needs its own proof."""
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    transitions.amend(ticket)
    ticket.verified = True
    unverified = update(Message).filter_by(ticket_id=ticket.id, writer_key=ticket.customer_key, verified_by=None)
    session.execute(unverified.values(verified_by="staff"))
    audit.record(session, "identity_confirmed", actor=actor.name, ticket_id=ticket.id)
    return ticket


def lock_for_staff(session: Session, actor: Actor, ticket_id: UUID) -> Ticket:
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    if ticket.is_test:
        raise Conflict("This is a test from `ticket-agent chat`. Nothing is sent or done for it.")
    return ticket


def lock_at_revision(session: Session, actor: Actor, ticket_id: UUID, revision: int) -> Ticket:
    """Refuses if the ticket has changed since the reviewer saw it at `revision`."""
    ticket = lock_for_staff(session, actor, ticket_id)
    if ticket.revision == revision:
        return ticket
    if ticket.asked_revision > revision:
        cause = "The customer wrote again"
    else:
        winner = decision_event(session, ticket, revision + 1)
        cause = f"{winner.actor} decided first" if winner else "The ticket has changed"
    raise Conflict(f"{cause}, so revision {revision} is stale. The ticket is now at revision {ticket.revision}.")
