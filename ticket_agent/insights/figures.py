"""The numbers on the insights page, for tickets opened in the last so many days."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Date, Float, cast, func, select
from sqlalchemy.orm import Session

from ticket_agent.autonomy.estimates import AuditedRate, Trade, audited_rate, trade_off
from ticket_agent.autonomy.evidence import WAITING, observations
from ticket_agent.autonomy.models import Review
from ticket_agent.autonomy.trust import load_trust
from ticket_agent.desk.commitments import load_commitments
from ticket_agent.policy import load_policies
from ticket_agent.settings import Settings
from ticket_agent.tickets.models import IS_TEST, Ticket


class Day(NamedTuple):
    day: date
    tickets: int = 0
    # Answered, and never in review.
    automated: int = 0
    late: int = 0
    reopened: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class CategoryRates(NamedTuple):
    name: str | None
    decided: int
    approved: int
    reworded: int
    corrected: int
    discarded: int


@dataclass(frozen=True)
class Figures:
    days: list[Day]
    # In seconds, by the clock.
    median_first_reply: float | None
    slow_first_reply: float | None
    categories: list[CategoryRates]
    audited: AuditedRate | None
    trades: list[Trade]
    # The decided drafts that they rest on.
    judged: int
    # In the currency of the configured prices.
    cost: float | None

    def total(self, field: str) -> int:
        return sum(getattr(day, field) for day in self.days)


def read_figures(session: Session, settings: Settings, days: int) -> Figures:
    zone = load_commitments(session).hours.zone
    first = datetime.now(UTC).astimezone(ZoneInfo(zone)).date() - timedelta(days - 1)
    since = datetime.combine(first, time(), ZoneInfo(zone))
    # Imported history never went through the graph.
    ours = (Ticket.created_at >= since) & Ticket.checkpoint_id.is_not(None) & ~IS_TEST
    day = cast(func.timezone(zone, Ticket.created_at), Date)
    by_day = select(
        day,
        func.count(),
        func.count().filter(Ticket.status == "answered", ~Ticket.seen_by_staff),
        func.count().filter(Ticket.was_late),
        func.count().filter(Ticket.was_reopened),
        func.sum(Ticket.input_tokens),
        func.sum(Ticket.output_tokens),
    )
    counted = {row[0]: Day(*row) for row in session.execute(by_day.where(ours).group_by(day))}
    series = [counted.get(one, Day(one)) for one in (first + timedelta(n) for n in range(days))]

    wait = func.date_part("epoch", Ticket.first_reply_at - Ticket.created_at, type_=Float)
    median, slow = session.execute(
        select(func.percentile_cont(0.5).within_group(wait), func.percentile_cont(0.9).within_group(wait)).where(ours)
    ).one()
    trust = load_trust(session)
    categories = trust.categories or load_policies(session).categories
    # An edit counts at once here: leaving the newest out until their authors explain them would flatter.
    seen = observations(session, trust.setup, categories, Review.created_at >= since, undecided=WAITING)
    prices = settings.model_input_price, settings.model_output_price
    spent = sum(one.input_tokens * prices[0] + one.output_tokens * prices[1] for one in series) / 1e6
    return Figures(
        series,
        median,
        slow,
        _category_rates(session, since),
        audited_rate(seen),
        trade_off(seen),
        sum(one.wrong is not None for one in seen),
        spent if any(prices) else None,
    )


def _category_rates(session: Session, since: datetime) -> list[CategoryRates]:
    kinds = ("approved",), ("reworded",), ("edited", "rewritten", "recategorised"), ("discarded",)
    query = (
        select(Review.category, func.count(), *(func.count().filter(Review.verdict.in_(kind)) for kind in kinds))
        .where(Review.created_at >= since, Review.draft.is_not(None), Review.verdict.not_in(("waiting", "void")))
        .group_by(Review.category)
        .order_by(func.count().desc(), Review.category)
    )
    return [CategoryRates._make(row) for row in session.execute(query)]
