"""The audit log's table. `storage.audit` writes and reads it."""

from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket

# The events that may name a customer outside that customer's own tickets.
NAMING_ADDRESSES = text("kind IN ('rule_added', 'rule_removed', 'recipients_set', 'remark')")


class AuditEvent(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "kind", postgresql_where=NAMING_ADDRESSES),)

    id: Mapped[Serial]
    # None for changes to the installation, such as a policy.
    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    kind: Mapped[str]
    actor: Mapped[str]
    detail: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]
