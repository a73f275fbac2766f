"""What a draft remembered of other tickets, for its reviewer, who can have any of it forgotten."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import ColumnElement, Row, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.errors import NotFound
from ticket_agent.memory.models import Memory
from ticket_agent.tickets.models import Message, Ticket
from ticket_agent.tickets.reading import find_ticket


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
    _forget(session, Message.id == message_id)
    audit.record(session, "forgotten", actor=actor.name, ticket_id=ticket.id, number=number)


def forget_replies(session: Session, ticket: Ticket) -> None:
    """For a ticket that changes hands: what support has said on it was said to someone else."""
    _forget(session, (Message.ticket_id == ticket.id) & (Message.author != "customer"))


def _forget(session: Session, which: ColumnElement[bool]) -> None:
    empty = {"gist": "", "encoder": "", "vector": b"", "forgotten": True}
    rows = insert(Memory).from_select(
        ["message_id", *empty], select(Message.id, *map(literal, empty.values())).where(which)
    )
    session.execute(rows.on_conflict_do_update(index_elements=[Memory.message_id], set_=empty))
