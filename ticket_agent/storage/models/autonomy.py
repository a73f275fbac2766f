"""Reviewers' verdicts on first drafts, which are the evidence for earned autonomy."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import BigInteger, ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket

# What became of a draft. Autonomy, backtests and insights all use these names.
Verdict = Literal[
    "waiting",
    # Sent under a policy. Nobody reviewed it, so no `Review` has this verdict.
    "automatic",
    "approved",
    "reworded",
    # The text was changed, and the reviewer has yet to say how much. Until then it counts as `rewritten`.
    "edited",
    "rewritten",
    "recategorised",
    "closed",
    # There was no draft, and staff wrote the reply.
    "written",
    # Nobody decided on the draft, because a new message replaced it or it was redrafted in bulk.
    "void",
]
RIGHT: tuple[Verdict, ...] = ("approved", "reworded")
REWRITTEN: tuple[Verdict, ...] = ("edited", "rewritten")
VERDICT_LABELS: dict[Verdict, str] = {
    "waiting": "Waiting",
    "automatic": "Sent automatically",
    "approved": "Approved",
    "reworded": "Reworded",
    "edited": "Rewritten",
    "rewritten": "Rewritten",
    "recategorised": "Recategorised",
    "closed": "Closed unanswered",
    "written": "Written by staff",
    "void": "Not judged",
}


class Review(Base):
    """The first draft of one turn, and its verdict. The draft's own fields are stored before staff see it."""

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

    # Identifies the model, encoder, prompt and guidance that made the draft. None if the draft is not evidence.
    setup: Mapped[str | None]
    score: Mapped[float]
    threshold: Mapped[float | None]
    audit_share: Mapped[float]

    verdict: Mapped[Verdict] = mapped_column(Text, default="waiting")
    decided_at: Mapped[datetime | None] = mapped_column(index=True)
    answer: Mapped[str | None]

    # Alike questions that no article covers yet form a knowledge gap, named by the id of its most typical review.
    gap: Mapped[int | None] = mapped_column(BigInteger, index=True)
    covered: Mapped[bool] = mapped_column(default=False)
    # The article that was written for the gap. It covers the gap only while it is published.
    covered_by: Mapped[str | None]
