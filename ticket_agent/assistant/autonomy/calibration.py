"""Replays the reviewed drafts in order, to certify a threshold, suspend it when audits fail, and certify anew."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ticket_agent.assistant.autonomy.betting import (
    REQUIRED_E_VALUE,
    THRESHOLDS,
    Bets,
    Floats,
    combine_e_values,
    threshold_index,
)
from ticket_agent.assistant.autonomy.certificate import Certificate
from ticket_agent.assistant.autonomy.evidence import Observation
from ticket_agent.base.errors import InvalidInput

LEAST_BUDGET, MOST_BUDGET = 0.005, 0.25
LEAST_AUDIT_SHARE, MOST_AUDIT_SHARE = 0.03, 0.5

# A lower threshold needs audits as evidence. The audit share is this multiple of the share of drafts that it would add.
_AUDITS_PER_GAIN = 10
# Each lower threshold takes more audits and adds less, so between these audit counts the share falls to its minimum.
_TAPER_FROM, _TAPER_TO = 1600, 1900
# A draft's weight in the recent rates halves after about 700 more drafts.
_DECAY = 0.999
_LONGEST_FORECAST = 20_000
_CERTAIN = 1e30
# The CUSUM chart tests for odds of an error 2.5 times the budget's, and alarms at this limit. At a budget of 5%, it
# detects a rate of 30% within 40 audits 96% of the time, with close to the fewest false alarms that this allows.
_ODDS_RATIO, _LIMIT = 2.5, 4.1


@dataclass
class Cusum:
    """Detects that the error rate has risen above the budget, however long it stayed within the budget before."""

    # The log-likelihood ratio of the worst recent stretch of drafts.
    level: float = 0.0

    @property
    def is_near_limit(self) -> bool:
        return self.level >= _LIMIT / 2

    def alarms_after(self, budget: float, wrong: bool, weight: float) -> bool:
        ratio = (_ODDS_RATIO if wrong else 1) / (1 + budget * (_ODDS_RATIO - 1))
        self.level = max(0.0, self.level + math.log1p(weight * (ratio - 1)))
        return self.level >= _LIMIT


@dataclass
class Pool:
    """The evidence from all categories together, since the start or the last suspension."""

    bets: Bets = field(default_factory=lambda: Bets.on(len(THRESHOLDS)))
    # For each threshold, 1 if it is certified and otherwise 0.
    certified: Floats = field(default_factory=lambda: np.zeros(len(THRESHOLDS)))
    threshold: float | None = None
    chart: Cusum = field(default_factory=Cusum)
    category_charts: dict[str, Cusum] = field(default_factory=dict)
    decided: dict[str, list[Observation]] = field(default_factory=dict)
    reviewed: int = 0
    audits: int = 0
    # The decayed weight of recent drafts by `threshold_index`: right drafts in the first row, wrong ones in the second.
    recent: Floats = field(default_factory=lambda: np.zeros((2, len(THRESHOLDS) + 1)))

    def add(self, budget: float, draft: Observation) -> None:
        index = threshold_index(draft.score)
        if index < len(THRESHOLDS):
            self.bets.settle(budget, draft.wrong, draft.weight, index)
            self._certify()
        if draft.wrong is not None:
            self.decided.setdefault(draft.category, []).append(draft)
            self.reviewed += 1
            self.recent *= _DECAY
            self.recent[int(draft.wrong), index] += draft.weight

    def audit_share(self, budget: float) -> float:
        if self.threshold is None:
            return 1.0
        # When the chart is near its limit, more audits resolve the doubt while fewer replies go out unreviewed.
        if self.chart.is_near_limit:
            return MOST_AUDIT_SHARE
        right, wrong = self._rates()
        reached = right + wrong
        gain = reached[wrong <= budget * reached].max(initial=0) - reached[THRESHOLDS.index(self.threshold)]
        most = MOST_AUDIT_SHARE * min(1, (_TAPER_TO - self.audits) / (_TAPER_TO - _TAPER_FROM))
        return max(LEAST_AUDIT_SHARE, min(most, _AUDITS_PER_GAIN * float(gain)))

    def needed(self, budget: float) -> int | None:
        """Forecasts how many more drafts a first threshold needs at the recent rates. None means too many."""
        if self.threshold is not None:
            return 0
        right, wrong = self._rates()

        def enough(more: int) -> bool:
            e_values = self.bets.forecast(budget, more * right, more * wrong)
            return bool(combine_e_values(e_values).max() >= REQUIRED_E_VALUE)

        more = bisect_left(range(_LONGEST_FORECAST), True, key=enough)
        return more if more < _LONGEST_FORECAST else None

    def _rates(self) -> tuple[Floats, Floats]:
        """Returns two shares of the recent drafts per threshold: those that reached it and were right, and wrong."""
        right, wrong = self.recent.cumsum(axis=1)[:, :-1]
        # The prior is one right draft with the best score, which also avoids dividing by zero.
        total = self.recent.sum() + 1
        return (right + 1) / total, wrong / total

    def _certify(self) -> None:
        e_values = self.bets.e_values()
        # A certified threshold stays certified, so it must not block the sequences that pass through it.
        earned = combine_e_values(np.where(self.certified, _CERTAIN, e_values)) >= REQUIRED_E_VALUE
        if earned.any():
            self.certified[earned] = 1
            self.threshold = THRESHOLDS[np.flatnonzero(self.certified)[-1]]


@dataclass
class Calibration:
    """The state of all the tests. It depends only on the observations and their order, not on their batching."""

    budget: float
    pool: Pool = field(default_factory=Pool)
    suspensions: int = 0
    # For each suspended category, the test of whether it is within the budget again.
    recovering: dict[str, Bets] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not LEAST_BUDGET <= self.budget <= MOST_BUDGET:
            raise InvalidInput(f"The error budget must be from {LEAST_BUDGET:.1%} to {MOST_BUDGET:.0%}.")

    def add(self, observations: Iterable[Observation]) -> None:
        """Takes the drafts of the chosen categories in the order of drafting, undecided ones included."""
        for draft in observations:
            qualifies = self.pool.threshold is not None and draft.score >= self.pool.threshold
            if draft.category not in self.recovering:
                before = self.pool.threshold
                self.pool.add(self.budget, draft)
                if qualifies:
                    self._monitor(draft)
                if self.pool.threshold not in (None, before):
                    self._suspend_bad_categories(self.pool.threshold or 0)
            elif qualifies:
                self._retest_category(draft)

    def certificate(self) -> Certificate:
        return Certificate(
            threshold=self.pool.threshold,
            audit_share=self.pool.audit_share(self.budget),
            suspended=self.pool.threshold is None and self.suspensions > 0,
            suspended_categories=frozenset(self.recovering),
            reviewed=self.pool.reviewed,
            needed=self.pool.needed(self.budget),
        )

    def _monitor(self, draft: Observation) -> None:
        if draft.wrong is None:
            return
        self.pool.audits += 1
        category_chart = self.pool.category_charts.setdefault(draft.category, Cusum())
        if self.pool.chart.alarms_after(self.budget, draft.wrong, draft.weight):
            # The error rate has changed, so the earlier evidence no longer applies.
            self.pool = Pool()
            self.suspensions += 1
        elif category_chart.alarms_after(self.budget, draft.wrong, draft.weight_in_category):
            del self.pool.category_charts[draft.category]
            self.recovering[draft.category] = Bets.on(1)

    def _suspend_bad_categories(self, threshold: float) -> None:
        """Suspends each category whose own past drafts break the budget at the pool's new threshold."""
        for category, decided in self.pool.decided.items():
            chart, alarmed = Cusum(), False
            for draft in decided:
                if draft.score >= threshold:
                    alarmed = chart.alarms_after(self.budget, bool(draft.wrong), draft.weight_in_category)
            if alarmed:
                self.pool.category_charts.pop(category, None)
                self.recovering.setdefault(category, Bets.on(1))

    def _retest_category(self, draft: Observation) -> None:
        bets = self.recovering[draft.category]
        bets.settle(self.budget, draft.wrong, draft.weight_in_category)
        if bets.e_values()[0] >= REQUIRED_E_VALUE:
            del self.recovering[draft.category]
            self.pool.decided.pop(draft.category, None)
