"""What channels keep: mail for threading, imports of past mail, values that survive a restart, and their health."""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket


class StoredMail(Base):
    """A mail of a ticket, incoming or outgoing. A later mail finds its ticket by referring to one of these rows."""

    __tablename__ = "mails"

    id: Mapped[Serial]
    key: Mapped[str] = mapped_column(unique=True)
    header_id: Mapped[str | None] = mapped_column(index=True)
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    # An incoming mail has a message and its raw original. An outgoing mail has an outbox item.
    message_id: Mapped[int | None] = mapped_column(ForeignKey(Message.id, ondelete="CASCADE"), index=True)
    raw: Mapped[bytes | None] = mapped_column(deferred=True)
    outbox_id: Mapped[int | None] = mapped_column(ForeignKey(OutboxItem.id, ondelete="CASCADE"), index=True)


class ChannelValue(Base):
    """What a channel must remember: a mailbox's position, a rotated refresh token, a signature already used."""

    __tablename__ = "channel_memos"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]


class ChannelHealth(Base):
    __tablename__ = "channel_health"

    # Such as "email in".
    name: Mapped[str] = mapped_column(primary_key=True)
    worked_at: Mapped[datetime | None]
    failed_at: Mapped[datetime | None]
    failing_since: Mapped[datetime | None]
    error: Mapped[str | None]

    @property
    def is_failing(self) -> bool:
        return self.failed_at is not None and (self.worked_at is None or self.failed_at > self.worked_at)


class MailImport(Base):
    """One import of past mail. Its messages are listed in `ImportedMessage`, so that it can be undone."""

    __tablename__ = "mail_imports"

    id: Mapped[Serial]
    # None for the row that stands for all imports from before imports were recorded.
    actor: Mapped[str | None]
    created_at: Mapped[Timestamp]


class ImportedMessage(Base):
    __tablename__ = "imported_messages"

    message_id: Mapped[int] = mapped_column(ForeignKey(Message.id, ondelete="CASCADE"), primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey(MailImport.id, ondelete="CASCADE"), index=True)
