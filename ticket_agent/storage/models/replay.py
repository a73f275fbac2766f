"""Forks, recalls and backtests, which all run past tickets again."""

from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import ForeignKey, Index, Integer, Text, text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.base import Base, Flag, Leased, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Draft

ReplayStatus = Literal["running", "done", "failed"]
ArticlesAsOf = Literal["today", "then"]
# Whether a recalled reply needs a correction. How far a needed correction has got is derived from its ticket.
CorrectionNeed = Literal["needed", "unchanged", "left_out", "dismissed"]
# The verdict on a past turn's draft, as a backtest reports it.
TurnVerdict = Literal[
    "automatic", "approved", "reworded", "rewritten", "recategorised", "closed", "written", "undecided"
]
RUNNING = text("status = 'running'")


class Recall(Base):
    __tablename__ = "recalls"

    id: Mapped[Serial]
    article_id: Mapped[str] = mapped_column(index=True)
    wrong_version: Mapped[int]
    # `wrong_version`, and every other version that holds the same mistake.
    wrong_versions: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    # The article's version when the recall was started.
    corrected_version: Mapped[int]
    # The text that opens each correction.
    preface: Mapped[str]
    actor: Mapped[str]
    created_at: Mapped[Timestamp]


class Fork(Leased, Base):
    """A fork's id is also the id of its thread. Its result is copied here from the thread's last checkpoint."""

    __tablename__ = "forks"
    __table_args__ = (Index(None, "due_at", postgresql_where=RUNNING),)

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    # The fork can be adopted only while the ticket has this revision. It is the revision at which the fork was made or,
    # for a correction, at which it last went into review.
    ticket_revision: Mapped[int]
    checkpoint_id: Mapped[str]
    edits: Mapped[dict[str, Any]]
    articles: Mapped[ArticlesAsOf] = mapped_column(Text)
    actor: Mapped[str]
    created_at: Mapped[Timestamp]

    status: Mapped[ReplayStatus] = mapped_column(Text, default="running")
    category: Mapped[str | None]
    draft: Mapped[Draft | None] = mapped_column(JSONB(none_as_null=True))
    review_reason: Mapped[Reason | None]
    adopted: Mapped[bool] = mapped_column(default=False)

    recall_id: Mapped[int | None] = mapped_column(ForeignKey(Recall.id), index=True)
    # The reply that is being recalled.
    sent_text: Mapped[str | None]
    # None until the redraft shows whether the answer changes.
    correction: Mapped[CorrectionNeed | None] = mapped_column(Text)


class Backtest(Base):
    __tablename__ = "backtests"

    id: Mapped[Serial]
    candidate: Mapped[dict[str, Any]]
    # There is no stage for "done": a started backtest is running for as long as it has running cases.
    stage: Mapped[Literal["planned", "started", "cancelled"]] = mapped_column(Text, default="planned")
    uses_model: Mapped[bool]
    # With tools, the model may need further calls to ask for look-ups.
    uses_tools: Mapped[Flag]
    # Set on backtests of earlier releases, which compared the candidate with history instead of with today's set-up.
    against_history: Mapped[Flag]
    # The console's form that the candidate came from, which the report offers to save.
    form: Mapped[dict[str, Any] | None]
    # Marks the backtest that the guided set-up runs on imported mail.
    is_sample: Mapped[Flag]
    actor: Mapped[str]
    created_at: Mapped[Timestamp]


class BacktestCase(Leased, Base):
    """One past ticket: what happened to it, and what today's set-up and the candidate would do with it."""

    __tablename__ = "backtest_cases"
    __table_args__ = (Index(None, "due_at", postgresql_where=RUNNING),)

    backtest_id: Mapped[int] = mapped_column(ForeignKey(Backtest.id, ondelete="CASCADE"), primary_key=True)
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), primary_key=True, index=True)
    status: Mapped[ReplayStatus | Literal["waiting", "skipped"]] = mapped_column(Text, default="waiting")

    question: Mapped[str | None]
    category: Mapped[str | None]
    fate: Mapped[TurnVerdict | None] = mapped_column(Text)
    old_draft: Mapped[str | None]
    sent_text: Mapped[str | None]

    todays_draft: Mapped[str | None]
    sends_today: Mapped[Flag]

    new_draft: Mapped[str | None]
    # Whether the new draft differs from today's draft.
    draft_differs: Mapped[bool] = mapped_column(default=False)
    would_send: Mapped[bool] = mapped_column(default=False)
    review_reason: Mapped[Reason | None]
    model_calls: Mapped[int] = mapped_column(default=0)
