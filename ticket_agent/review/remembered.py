"""What a draft remembered of other tickets, for its reviewer, who can have any of it forgotten."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.forgetting import forget_messages
from ticket_agent.base.errors import NotFound
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.memory import Memory
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets.queries import find_ticket


def remembered(session: Session, ticket: Ticket, ids: Collection[int]) -> list[Row[*tuple[object, ...]]]:
    query = (
        select(Message.id, Message.ticket_id, Ticket.number, Message.author, Message.created_at, Memory.gist)
        .select_from(Memory)
        .join(Message)
        .join(Ticket)
        .where(Memory.message_id.in_(ids), ~Memory.forgotten, Ticket.customer_key == ticket.customer_key)
    )
    return list(session.execute(query.order_by(Message.created_at, Message.id))) if ids else []


def forget(session: Session, actor: Actor, ticket_id: UUID, message_id: int) -> None:
    """Keeps one of this customer's messages out of every other ticket's drafts. It stays on its own ticket."""
    actor.require("reviewer")
    ticket = find_ticket(session, ticket_id)
    theirs = select(Ticket.number).join(Message).where(Message.id == message_id)
    number = session.scalar(theirs.where(Ticket.customer_key == ticket.customer_key))
    if number is None:
        raise NotFound("This customer has no such message.")
    forget_messages(session, Message.id == message_id)
    audit.record(session, "forgotten", actor=actor.name, ticket_id=ticket.id, number=number)
