"""Keeping messages out of the drafts of a customer's other tickets."""

from sqlalchemy import ColumnElement, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.storage.models.memory import Memory
from ticket_agent.storage.models.tickets import Message, Ticket


def forget_replies(session: Session, ticket: Ticket) -> None:
    """For a ticket that changes hands: what support has said on it was said to someone else."""
    forget_messages(session, (Message.ticket_id == ticket.id) & (Message.author != "customer"))


def forget_messages(session: Session, which: ColumnElement[bool]) -> None:
    empty = {"gist": "", "encoder": "", "vector": b"", "forgotten": True}
    rows = insert(Memory).from_select(
        ["message_id", *empty], select(Message.id, *map(literal, empty.values())).where(which)
    )
    session.execute(rows.on_conflict_do_update(index_elements=[Memory.message_id], set_=empty))
