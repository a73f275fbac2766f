"""Which messages each import of past mail stored, so that an import can be undone."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Message


class MailImport(Base):
    __tablename__ = "mail_imports"

    id: Mapped[Serial]
    # None for the row that stands for all imports from before imports were recorded.
    actor: Mapped[str | None]
    created_at: Mapped[Timestamp]


class ImportedMessage(Base):
    __tablename__ = "imported_messages"

    message_id: Mapped[int] = mapped_column(ForeignKey(Message.id, ondelete="CASCADE"), primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey(MailImport.id, ondelete="CASCADE"), index=True)
