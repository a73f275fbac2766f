"""Customers' past messages as vectors. They are kept here because Chroma must hold no customer's words."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base
from ticket_agent.storage.models.tickets import Message


class Memory(Base):
    """A message's gist and its vector, made when its customer first comes back."""

    __tablename__ = "memories"

    message_id: Mapped[int] = mapped_column(ForeignKey(Message.id, ondelete="CASCADE"), primary_key=True)
    gist: Mapped[str]
    encoder: Mapped[str]
    vector: Mapped[bytes]
    # Set when staff remove the memory. The row stays, emptied, so that the memory is not made again.
    forgotten: Mapped[bool] = mapped_column(default=False)
