"""Stored reviews, as the observations that the ledger reads."""

from collections.abc import Collection
from datetime import timedelta
from itertools import starmap

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from ticket_agent.autonomy.models import RIGHT, Review
from ticket_agent.autonomy.observation import Observation

# After an edit the reviewer has this long to say "only reworded". From then on it counts as wrong until they do.
TIME_TO_ANSWER = timedelta(seconds=30)
STALLED_AFTER = timedelta(days=4)

WAITING = Review.verdict == "waiting"
UNDECIDED = WAITING | ((Review.verdict == "edited") & (Review.decided_at > func.now() - TIME_TO_ANSWER))


def observations(
    session: Session,
    setup: str,
    categories: Collection[str],
    *more: ColumnElement[bool],
    undecided: ColumnElement[bool] = UNDECIDED,
) -> list[Observation]:
    wrong = case((undecided, None), else_=Review.verdict.not_in(RIGHT))
    query = select(Review.score, Review.category, wrong, Review.threshold, Review.audit_share)
    rows = session.connection().execute(query.where(_counts(setup, categories), *more).order_by(Review.id))
    return list(starmap(Observation, rows))


def audits_are_stalled(session: Session, setup: str, categories: Collection[str]) -> bool:
    overdue = select(Review.id).where(WAITING, Review.score >= Review.threshold)
    return bool(
        session.scalar(
            overdue.where(_counts(setup, categories), Review.created_at < func.now() - STALLED_AFTER).limit(1)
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


def _counts(setup: str, categories: Collection[str]) -> ColumnElement[bool]:
    return (Review.setup == setup) & Review.category.in_(categories) & (Review.verdict != "void")
