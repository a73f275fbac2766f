"""Stored reviews, as the observations that the ledger reads."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from itertools import starmap

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.betting import THRESHOLDS
from ticket_agent.storage.models.autonomy import RIGHT, Review

# After an edit the reviewer has this long to say "only reworded". From then on it counts as wrong until they do.
TIME_TO_ANSWER = timedelta(seconds=30)
STALLED_AFTER = timedelta(days=4)

WAITING = Review.verdict == "waiting"
AUDITED = (Review.score >= Review.threshold) & (Review.verdict != "void")
UNDECIDED = WAITING | ((Review.verdict == "edited") & (Review.decided_at > func.now() - TIME_TO_ANSWER))


def observations(
    session: Session, *which: ColumnElement[bool], undecided: ColumnElement[bool] = UNDECIDED
) -> list[Observation]:
    wrong = case((undecided, None), else_=Review.verdict.not_in(RIGHT))
    query = select(Review.score, Review.category, wrong, Review.threshold, Review.audit_share)
    rows = session.connection().execute(query.where(*which).order_by(Review.id))
    return list(starmap(Observation, rows))


def waiting_drafts(session: Session, setup: str, categories: Collection[str]) -> dict[str, int]:
    """By category, those that count as wrong because they wait. One that scores under every threshold does not."""
    query = select(Review.category, func.count()).where(
        in_pool(setup, categories), WAITING, Review.score >= THRESHOLDS[-1]
    )
    return {
        str(name): count for name, count in session.execute(query.group_by(Review.category).order_by(Review.category))
    }


def audits_are_stalled(session: Session, setup: str, categories: Collection[str]) -> bool:
    overdue = select(Review.id).where(WAITING, AUDITED)
    return bool(
        session.scalar(
            overdue.where(in_pool(setup, categories), Review.created_at < func.now() - STALLED_AFTER).limit(1)
        )
    )


def last_change(session: Session) -> object:
    """Differs whenever `observations` may."""
    return session.execute(
        select(
            select(func.max(Review.decided_at)).scalar_subquery(),
            select(func.count()).where(Review.decided_at > func.now() - TIME_TO_ANSWER).scalar_subquery(),
        )
    ).one()


def in_pool(setup: str, categories: Collection[str]) -> ColumnElement[bool]:
    return (Review.setup == setup) & Review.category.in_(categories) & (Review.verdict != "void")


def reply_score(confidence: float, fit: float, passed_checks: bool) -> float:
    """A reply is right only if its category and its article both are. Zero is below every threshold."""
    return confidence * fit if passed_checks else 0.0


@dataclass(frozen=True, slots=True)
class Observation:
    """Everything but `wrong` is recorded with the draft, before anyone decides."""

    score: float
    category: str
    # None while the draft waits for a decision.
    wrong: bool | None
    # The threshold in force for its category. None if every draft of that category was being reviewed.
    threshold: float | None = None
    # The audit share in force, whatever this draft's score and category. 1 if nothing at all was being sent.
    audit_share: float = 1.0

    @property
    def audited(self) -> bool:
        """Whether it would have been sent, had it not been drawn for review."""
        return self.threshold is not None and self.score >= self.threshold

    @property
    def weight(self) -> float:
        """Inverse to its chance of review, and scaled so that no draft of its moment could weigh more than 1."""
        return 1.0 if self.audited else self.audit_share

    @property
    def weight_in_category(self) -> float:
        return 1.0 if self.threshold is None else self.weight
