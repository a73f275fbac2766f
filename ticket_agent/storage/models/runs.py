"""Pending runs of the graph, and the heartbeats of the workers that do them."""

from typing import Literal, TypedDict
from uuid import UUID

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Leased, Timestamp
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Decision, Hold

# Decisions have a queue of their own, so that a reviewer never waits behind a backlog.
RunQueue = Literal["tickets", "decisions"]


class Progress(TypedDict):
    """The steps and the partial draft of a run that is under way, for the console to show."""

    steps: list[str]
    text: str


class Run(Leased, Base):
    """A ticket has this row exactly while it is `queued`. With no decision and no hold, it answers new messages."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "queue", "due_at"), Index(None, "lease"))

    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), primary_key=True)
    revision: Mapped[int]
    queue: Mapped[RunQueue] = mapped_column(Text)
    decision: Mapped[Decision | None] = mapped_column(JSONB(none_as_null=True))
    hold: Mapped[Hold | None] = mapped_column(JSONB(none_as_null=True))
    progress: Mapped[Progress | None] = mapped_column(JSONB(none_as_null=True))

    @property
    def is_answered_elsewhere(self) -> bool:
        """Staff have answered in another program, and no worker has recorded that on the ticket yet."""
        return bool(self.decision and self.decision.get("answered_elsewhere"))


class WorkerPresence(Base):
    __tablename__ = "workers"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    host: Mapped[str]
    queues: Mapped[list[str]] = mapped_column(ARRAY(Text))
    seen_at: Mapped[Timestamp]
