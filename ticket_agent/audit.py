"""Who did what, written in the same transaction as the act."""

from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, Session, mapped_column

from ticket_agent.storage.base import Base, Serial, Timestamp
from ticket_agent.tickets.models import Ticket

ASSISTANT = "assistant"


class Event(Base):
    __tablename__ = "events"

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
