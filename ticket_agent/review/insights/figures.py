"""The figures on the insights page. They describe a past period and, unlike a certificate, guarantee nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from scipy.special import betaincinv
from sqlalchemy import Date, Float, cast, func, select
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.betting import CONFIDENCE, THRESHOLDS, threshold_index
from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.assistant.autonomy.evidence import AUDITED, WAITING, Observation, in_pool, observations
from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.settings import Settings
from ticket_agent.storage.models.autonomy import REWRITTEN, Review, Verdict
from ticket_agent.storage.models.tickets import IS_TEST, Ticket
from ticket_agent.tickets.sla import load_sla

# The verdicts that a reviewed draft can end with. `edited` has the same label as `rewritten`, and is counted with it.
COLUMNS: tuple[Verdict, ...] = ("approved", "reworded", "rewritten", "recategorised", "closed")


class Day(NamedTuple):
    day: date
    tickets: int = 0
    # Answered, and never in review.
    automated: int = 0
    late: int = 0
    reopened: int = 0
    replied: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class CategoryRates(NamedTuple):
    name: str | None
    decided: int
    approved: int
    reworded: int
    rewritten: int
    recategorised: int
    closed: int


@dataclass(frozen=True)
class AuditedRate:
    audits: int
    wrong: int
    rate: float
    # The 95% Clopper-Pearson interval. Unlike the certificate, it is not valid under repeated looks.
    low: float
    high: float


@dataclass(frozen=True)
class TradeOff:
    threshold: float
    # The share of drafts at or above the threshold, audits included, and the share of those that are wrong.
    qualifying: float
    error_rate: float


@dataclass(frozen=True)
class Figures:
    days: list[Day]
    # The median and the 90th percentile, in seconds of real time, not of business hours.
    median_first_reply: float | None
    slow_first_reply: float | None
    categories: list[CategoryRates]
    audited: AuditedRate | None
    trades: list[TradeOff]
    # How many decided drafts `trades` rests on.
    judged: int
    # In the currency of the configured prices.
    cost: float | None

    def total(self, field: str) -> int:
        return sum(getattr(day, field) for day in self.days)


def period_start(session: Session, days: int) -> datetime:
    """The midnight, in the team's time zone, that starts a period of `days` which ends with today."""
    zone = ZoneInfo(load_sla(session).hours.zone)
    return datetime.combine(datetime.now(zone).date() - timedelta(days - 1), time(), zone)


def read_figures(session: Session, settings: Settings, days: int) -> Figures:
    since = period_start(session, days)
    # Imported history never went through the graph.
    ours = (Ticket.created_at >= since) & Ticket.checkpoint_id.is_not(None) & ~IS_TEST
    day = cast(func.timezone(str(since.tzinfo), Ticket.created_at), Date)
    by_day = select(
        day,
        func.count(),
        func.count().filter(Ticket.status == "answered", ~Ticket.seen_by_staff),
        func.count().filter(Ticket.was_late),
        func.count().filter(Ticket.was_reopened),
        func.count(Ticket.first_reply_at),
        func.sum(Ticket.input_tokens),
        func.sum(Ticket.output_tokens),
    )
    counted = {row[0]: Day(*row) for row in session.execute(by_day.where(ours).group_by(day))}
    series = [counted.get(one, Day(one)) for one in (since.date() + timedelta(n) for n in range(days))]

    wait = func.date_part("epoch", Ticket.first_reply_at - Ticket.created_at, type_=Float)
    median, slow = session.execute(
        select(func.percentile_cont(0.5).within_group(wait), func.percentile_cont(0.9).within_group(wait)).where(ours)
    ).one()
    autonomy = load_autonomy(session)
    categories = autonomy.categories or load_policies(session).categories
    # An unexplained edit counts as wrong at once. Leaving such edits out would overrate the newest drafts.
    seen = observations(session, in_pool(autonomy.setup, categories), Review.created_at >= since, undecided=WAITING)
    # The trade-off is a forecast, so it uses only today's set-up. Audits count whatever has changed since.
    audits = observations(session, AUDITED, Review.created_at >= since, undecided=WAITING)
    prices = settings.model_input_price, settings.model_output_price
    spent = sum(one.input_tokens * prices[0] + one.output_tokens * prices[1] for one in series) / 1e6
    return Figures(
        series,
        median,
        slow,
        _category_rates(session, since),
        audited_rate(audits),
        trade_off(seen),
        sum(one.wrong is not None for one in seen),
        spent if any(prices) else None,
    )


def _category_rates(session: Session, since: datetime) -> list[CategoryRates]:
    kinds = [REWRITTEN if column == "rewritten" else (column,) for column in COLUMNS]
    query = (
        select(Review.category, func.count(), *(func.count().filter(Review.verdict.in_(kind)) for kind in kinds))
        .where(Review.created_at >= since, Review.draft.is_not(None), Review.verdict.not_in(("waiting", "void")))
        .group_by(Review.category)
        .order_by(func.count().desc(), Review.category)
    )
    return [CategoryRates._make(row) for row in session.execute(query)]


def audited_rate(observations: Iterable[Observation]) -> AuditedRate | None:
    verdicts = [draft.wrong for draft in observations if draft.audited and draft.wrong is not None]
    if not verdicts:
        return None
    wrong, right, tail = sum(verdicts), verdicts.count(False), (1 - CONFIDENCE) / 2
    low = float(betaincinv(wrong, right + 1, tail)) if wrong else 0.0
    high = float(betaincinv(wrong + 1, right, 1 - tail)) if right else 1.0
    return AuditedRate(len(verdicts), wrong, wrong / len(verdicts), low, high)


def trade_off(observations: Iterable[Observation]) -> list[TradeOff]:
    """Estimates the trade-off at each threshold reached, highest first. An audit also represents unaudited replies."""
    drafts = np.zeros((2, len(THRESHOLDS) + 1))
    for draft in observations:
        if draft.wrong is not None:
            drafts[int(draft.wrong), threshold_index(draft.score)] += draft.weight / draft.audit_share
    reached, wrong = drafts.sum(axis=0).cumsum().tolist(), drafts[1].cumsum().tolist()
    return [
        TradeOff(threshold, reached[at] / reached[-1], wrong[at] / reached[at])
        for at, threshold in enumerate(THRESHOLDS)
        if reached[at]
    ]
