"""Who did what, written in the same transaction as the act."""

from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, func, select, text
from sqlalchemy.orm import Mapped, Session, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket

ASSISTANT = "assistant"
# The events that may name a customer outside that customer's own tickets.
NAMING_ADDRESSES = text("kind IN ('rule_added', 'rule_removed', 'recipients_set', 'remark')")


class Event(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "kind", postgresql_where=NAMING_ADDRESSES),)

    id: Mapped[Serial]
    # None for changes to the installation, such as a policy.
    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    kind: Mapped[str]
    actor: Mapped[str]
    detail: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]


def record(
    session: Session, kind: str, *, actor: str = ASSISTANT, ticket_id: UUID | None = None, **detail: Any
) -> None:
    session.add(Event(ticket_id=ticket_id, kind=kind, actor=actor, detail=detail))


def latest_change(session: Session, kind: str) -> int:
    """The id of the installation's latest event of this kind, or 0."""
    return session.scalar(select(func.max(Event.id)).filter_by(ticket_id=None, kind=kind)) or 0


def read_log(session: Session, *, about: str, actor: str, before: int, limit: int) -> list[tuple[Event, int | None]]:
    """Newest first, each with its ticket's number. `about` is "tickets", "settings" or empty for both."""
    query = select(Event, Ticket.number).outerjoin(Ticket).order_by(Event.id.desc()).limit(limit)
    if about:
        query = query.where(Event.ticket_id.is_not(None) if about == "tickets" else Event.ticket_id.is_(None))
    if actor:
        query = query.where(Event.actor.icontains(actor, autoescape=True))
    return [(event, number) for event, number in session.execute(query.where(Event.id < before) if before else query)]
