"""Staff vouch for a requester whom no channel has verified."""

from uuid import UUID

from sqlalchemy import update
from sqlalchemy.orm import Session

from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import transitions
from ticket_agent.tickets.decisions import lock_at_revision


def confirm_identity(session: Session, actor: Actor, ticket_id: UUID, *, revision: int) -> Ticket:
    """Covers the messages that the reviewer has seen. A later one needs its own proof."""
    ticket = lock_at_revision(session, actor, ticket_id, revision)
    transitions.amend(ticket)
    ticket.verified = True
    theirs = update(Message).filter_by(ticket_id=ticket.id, writer_key=ticket.customer_key, verified_by=None)
    session.execute(theirs.values(verified_by="staff"))
    audit.record(session, "identity_confirmed", actor=actor.name, ticket_id=ticket.id)
    return ticket
