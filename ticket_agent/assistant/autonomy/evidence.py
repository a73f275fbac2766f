"""Reads stored reviews as the observations that `calibration` tests."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from itertools import starmap

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.betting import THRESHOLDS
from ticket_agent.storage.models.autonomy import RIGHT, Review

# After an edit, the reviewer has this long to answer "only reworded". The draft then counts as wrong until they do.
TIME_TO_ANSWER = timedelta(seconds=30)
STALLED_AFTER = timedelta(days=4)

WAITING = Review.verdict == "waiting"
AUDITED = (Review.score >= Review.threshold) & (Review.verdict != "void")
UNDECIDED = WAITING | ((Review.verdict == "edited") & (Review.decided_at > func.now() - TIME_TO_ANSWER))


def observations(
    session: Session, *conditions: ColumnElement[bool], undecided: ColumnElement[bool] = UNDECIDED
) -> list[Observation]:
    wrong = case((undecided, None), else_=Review.verdict.not_in(RIGHT))
    query = select(Review.score, Review.category, wrong, Review.threshold, Review.audit_share)
    rows = session.connection().execute(query.where(*conditions).order_by(Review.id))
    return list(starmap(Observation, rows))


def waiting_drafts(session: Session, setup: str, categories: Collection[str]) -> dict[str, int]:
    """Counts by category the undecided drafts that count as wrong. A draft below every threshold is not evidence."""
    query = select(Review.category, func.count()).where(
        in_pool(setup, categories), WAITING, Review.score >= THRESHOLDS[-1]
    )
    rows = session.execute(query.group_by(Review.category).order_by(Review.category))
    return {str(name): count for name, count in rows}


def audits_are_stalled(session: Session, setup: str, categories: Collection[str]) -> bool:
    audits = select(Review.id).where(WAITING, AUDITED, in_pool(setup, categories))
    return bool(session.scalar(audits.where(Review.created_at < func.now() - STALLED_AFTER).limit(1)))


def last_change(session: Session) -> object:
    """Returns a value that changes whenever the decided observations may have changed."""
    latest = select(func.max(Review.decided_at)).scalar_subquery()
    recent = select(func.count()).where(Review.decided_at > func.now() - TIME_TO_ANSWER).scalar_subquery()
    return session.execute(select(latest, recent)).one()


def in_pool(setup: str, categories: Collection[str]) -> ColumnElement[bool]:
    return (Review.setup == setup) & Review.category.in_(categories) & (Review.verdict != "void")


def reply_score(confidence: float, fit: float, passed_checks: bool) -> float:
    """Multiplies the category's confidence by the article's fit, as both must be right. Zero reaches no threshold."""
    return confidence * fit if passed_checks else 0.0


@dataclass(frozen=True, slots=True)
class Observation:
    """A draft that went to review. Every field but `wrong` is recorded before anyone decides."""

    score: float
    category: str
    # None while the draft waits for a decision.
    wrong: bool | None
    # The threshold that applied to the draft's category, or None if all of that category's drafts were reviewed.
    threshold: float | None = None
    # The audit share at the time, whatever this draft's score and category. It is 1 if nothing was being sent.
    audit_share: float = 1.0

    @property
    def audited(self) -> bool:
        """Whether the draft would have been sent if it had not been drawn for review."""
        return self.threshold is not None and self.score >= self.threshold

    @property
    def weight(self) -> float:
        """The inverse of the draft's probability of review, scaled so that no draft at that time weighs over 1."""
        return 1.0 if self.audited else self.audit_share

    @property
    def weight_in_category(self) -> float:
        return 1.0 if self.threshold is None else self.weight
