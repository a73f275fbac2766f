from datetime import datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import BigInteger, ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.base import Base, Serial, Timestamp
from ticket_agent.tickets.models import Ticket

# `edited` waits for the reviewer to say whether it was `reworded` or `rewritten`. `void` was overtaken by a message.
Verdict = Literal["waiting", "approved", "reworded", "edited", "rewritten", "recategorised", "discarded", "void"]
RIGHT: tuple[Verdict, ...] = ("approved", "reworded")


class Review(Base):
    """The assistant's first try at one turn, and what staff made of it. The rest is fixed before they see it."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "ticket_id", "asked_revision", unique=True),)

    id: Mapped[Serial]
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"))
    asked_revision: Mapped[int]
    created_at: Mapped[Timestamp] = mapped_column(index=True)
    question: Mapped[str]
    category: Mapped[str | None]
    draft: Mapped[str | None]
    # The search found no article, or the model found no answer in them.
    unanswerable: Mapped[bool]

    # What made the draft: model, encoder, prompt and guidance. None if it is no evidence for any.
    setup: Mapped[str | None]
    score: Mapped[float]
    threshold: Mapped[float | None]
    audit_share: Mapped[float]

    verdict: Mapped[Verdict] = mapped_column(Text, default="waiting")
    decided_at: Mapped[datetime | None] = mapped_column(index=True)
    answer: Mapped[str | None]

    # Knowledge gaps: the id of the most typical review among those that ask the same, until an article covers them.
    gap: Mapped[int | None] = mapped_column(BigInteger, index=True)
    covered: Mapped[bool] = mapped_column(default=False)
