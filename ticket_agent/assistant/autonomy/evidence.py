"""Stored reviews, as the observations that the ledger reads."""

from collections.abc import Collection
from datetime import timedelta
from itertools import starmap

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.observation import Observation
from ticket_agent.assistant.autonomy.thresholds import RUNGS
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
    query = select(Review.category, func.count()).where(in_pool(setup, categories), WAITING, Review.score >= RUNGS[-1])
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
