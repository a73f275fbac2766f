"""What the console keeps for reviewers: who has a ticket open, saved replies, and the receipts of form posts."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import ForeignKey, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket


class Reservation(Base):
    """Who has a ticket open. This only avoids double work: the ticket's revision is what prevents two decisions."""

    __tablename__ = "reservations"

    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id))
    expires_at: Mapped[datetime]


class SavedReply(Base):
    __tablename__ = "saved_replies"

    id: Mapped[Serial]
    name: Mapped[str]
    text: Mapped[str]


# A post is "cancelled" if its page asks for the result before the post has arrived. A late arrival is then refused.
ReceiptState = Literal["begun", "done", "cancelled"]


class Receipt(Base):
    """The result of one post from the console. If the response is lost, the page can ask for it or repeat the post."""

    __tablename__ = "receipts"

    # `key` and `content` are digests salted with the post's id. Only the browser keeps that, so they reveal no text.
    key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[str]
    state: Mapped[ReceiptState] = mapped_column(Text)
    # The page that the response led to, with its toast. None if the response had no content.
    answer: Mapped[dict[str, Any] | None]
    created_at: Mapped[Timestamp] = mapped_column(index=True)
