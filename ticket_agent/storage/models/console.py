from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import ForeignKey, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket


class Reservation(Base):
    """Who has a ticket open. It keeps colleagues from doing the same work; the revision keeps them from clashing."""

    __tablename__ = "reservations"

    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id))
    expires_at: Mapped[datetime]


class SavedReply(Base):
    __tablename__ = "saved_replies"

    id: Mapped[Serial]
    name: Mapped[str]
    text: Mapped[str]


# A post is "cancelled" when its page asks about it before it has arrived. It is then refused if it does arrive.
ReceiptState = Literal["begun", "done", "cancelled"]


class Receipt(Base):
    """What became of one post from the console. It lets the post be repeated, or asked about, if its answer is lost."""

    __tablename__ = "receipts"

    # Both digests depend on the post's id, which only the browser keeps, so they reveal nothing that was typed.
    key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[str]
    state: Mapped[ReceiptState] = mapped_column(Text)
    # The page that the answer led to, with its toast. None if the answer had no content.
    answer: Mapped[dict[str, Any] | None]
    created_at: Mapped[Timestamp] = mapped_column(index=True)
