from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import CheckConstraint, ForeignKey, Index, Text, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.drafting.draft import Draft, Source
from ticket_agent.storage.base import Base, Serial, Timestamp
from ticket_agent.storage.leases import Leased

OutboxState = Literal["pending", "delivered", "failed", "void"]
PENDING = text("state = 'pending'")


class OutboxItem(Leased, Base):
    __tablename__ = "outbox"
    __table_args__ = (
        CheckConstraint("state IN ('pending', 'delivered', 'failed', 'void')", name="state"),
        # One item for each authority.
        Index(None, "ticket_id", "kind", "revision", unique=True),
        Index(None, "due_at", postgresql_where=PENDING),
        Index(None, "lease", postgresql_where=text("lease IS NOT NULL")),
    )

    id: Mapped[Serial]
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey("tickets.id", ondelete="CASCADE"))
    kind: Mapped[Literal["reply"]] = mapped_column(Text, default="reply")
    state: Mapped[OutboxState] = mapped_column(Text, default="pending")
    # Goes with every attempt, so that the receiver can drop repeats.
    delivery_id: Mapped[UUID] = mapped_column(default=uuid4)

    # The authority: a revision, and the person who decided on it. With no person, it is a policy.
    revision: Mapped[int]
    actor: Mapped[str | None]
    cited: Mapped[list[Source]] = mapped_column(JSONB)

    draft: Mapped[Draft] = mapped_column(JSONB)
    recipient: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]
