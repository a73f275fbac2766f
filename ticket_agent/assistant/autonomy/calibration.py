"""Reading reviewed drafts one by one, to earn thresholds, withdraw them and earn them again."""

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

# Audits are what earns a lower threshold. Their share is this many times the share of drafts that one could add.
_AUDITS_PER_GAIN = 10
# Each further step down takes more audits and adds less, so between these two counts the share falls to its floor.
_EASING_OFF, _SETTLED = 1600, 1900
# A draft's say in the recent rates halves over about 700 more.
_FADING = 0.999
_LONGEST_FORECAST = 20_000
_CERTAIN = 1e30


# A CUSUM chart, which looks for the odds of an error to be so many times the budget's. At a budget of 5%, this pair
# notices 30% within 40 audits 96 times in 100, with hardly more false alarms than any other that does.
_ODDS, _LIMIT = 2.5, 4.1


@dataclass
class Cusum:
    # The log-likelihood ratio of the worst recent stretch of drafts.
    level: float = 0.0

    @property
    def is_near(self) -> bool:
        return self.level >= _LIMIT / 2

    def rings_after(self, budget: float, wrong: bool, weight: float) -> bool:
        ratio = (_ODDS if wrong else 1) / (1 + budget * (_ODDS - 1))
        self.level = max(0.0, self.level + math.log1p(weight * (ratio - 1)))
        return self.level >= _LIMIT


@dataclass
class Pool:
    """The evidence of all categories together, since the start or the last suspension."""

    bets: Bets = field(default_factory=lambda: Bets.on(len(THRESHOLDS)))
    # For each rung, 1 once it is certified.
    certified: Floats = field(default_factory=lambda: np.zeros(len(THRESHOLDS)))
    threshold: float | None = None
    alarm: Cusum = field(default_factory=Cusum)
    category_alarms: dict[str, Cusum] = field(default_factory=dict)
    # Every decided draft, by category.
    decided: dict[str, list[Observation]] = field(default_factory=dict)
    reviewed: int = 0
    qualified: int = 0
    # The weight of recent drafts, right in one row and wrong in the other, by `first_rung`.
    recent: Floats = field(default_factory=lambda: np.zeros((2, len(THRESHOLDS) + 1)))

    def add(self, budget: float, seen: Observation) -> None:
        rung = threshold_index(seen.score)
        if rung < len(THRESHOLDS):
            self.bets.settle(budget, seen.wrong, seen.weight, rung)
            self._certify()
        if seen.wrong is not None:
            self.decided.setdefault(seen.category, []).append(seen)
            self.reviewed += 1
            self.recent *= _FADING
            self.recent[int(seen.wrong), rung] += seen.weight

    def audit_share(self, budget: float) -> float:
        if self.threshold is None:
            return 1.0
        # The same number of audits settles the doubt, but fewer replies are sent meanwhile.
        if self.alarm.is_near:
            return MOST_AUDIT_SHARE
        right, wrong = self._rates()
        reached = right + wrong
        gain = reached[wrong <= budget * reached].max(initial=0) - reached[THRESHOLDS.index(self.threshold)]
        most = MOST_AUDIT_SHARE * min(1, (_SETTLED - self.qualified) / (_SETTLED - _EASING_OFF))
        return max(LEAST_AUDIT_SHARE, min(most, _AUDITS_PER_GAIN * float(gain)))

    def needed(self, budget: float) -> int | None:
        if self.threshold is not None:
            return 0
        right, wrong = self._rates()

        def enough(more: int) -> bool:
            return bool(
                combine_e_values(self.bets.forecast(budget, more * right, more * wrong)).max() >= REQUIRED_E_VALUE
            )

        more = bisect_left(range(_LONGEST_FORECAST), True, key=enough)
        return more if more < _LONGEST_FORECAST else None

    def _rates(self) -> tuple[Floats, Floats]:
        """The shares of recent drafts that reached each rung and were right, and that reached it and were wrong."""
        right, wrong = self.recent.cumsum(axis=1)[:, :-1]
        # One right draft with the best score stands in until there are real ones.
        total = self.recent.sum() + 1
        return (right + 1) / total, wrong / total

    def _certify(self) -> None:
        e_values = self.bets.e_values()
        # A certified rung no longer holds up the sequences that pass through it.
        earned = combine_e_values(np.where(self.certified, _CERTAIN, e_values)) >= REQUIRED_E_VALUE
        if earned.any():
            self.certified[earned] = 1
            self.threshold = THRESHOLDS[np.flatnonzero(self.certified)[-1]]


@dataclass
class Calibration:
    """The same observations in the same order give the same ledger, however they are split between calls."""

    budget: float
    pool: Pool = field(default_factory=Pool)
    suspensions: int = 0
    # For each suspended category, the bets that it is within the budget again.
    recovering: dict[str, Bets] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not LEAST_BUDGET <= self.budget <= MOST_BUDGET:
            raise InvalidInput(f"The error budget must be from {LEAST_BUDGET:.1%} to {MOST_BUDGET:.0%}.")

    def add(self, observations: Iterable[Observation]) -> None:
        """Of the opted-in categories, in the order of drafting, with those that still wait for a decision."""
        for seen in observations:
            qualifies = self.pool.threshold is not None and seen.score >= self.pool.threshold
            if seen.category not in self.recovering:
                before = self.pool.threshold
                self.pool.add(self.budget, seen)
                if qualifies:
                    self._watch(seen)
                if self.pool.threshold not in (None, before):
                    self._look_back(self.pool.threshold or 0)
            elif qualifies:
                self._recover(seen)

    def certificate(self) -> Certificate:
        return Certificate(
            threshold=self.pool.threshold,
            audit_share=self.pool.audit_share(self.budget),
            suspended=self.pool.threshold is None and self.suspensions > 0,
            suspended_categories=frozenset(self.recovering),
            reviewed=self.pool.reviewed,
            needed=self.pool.needed(self.budget),
        )

    def _watch(self, seen: Observation) -> None:
        if seen.wrong is None:
            return
        self.pool.qualified += 1
        category_alarm = self.pool.category_alarms.setdefault(seen.category, Cusum())
        if self.pool.alarm.rings_after(self.budget, seen.wrong, seen.weight):
            # What came before the change says nothing of what comes after it.
            self.pool = Pool()
            self.suspensions += 1
        elif category_alarm.rings_after(self.budget, seen.wrong, seen.weight_in_category):
            del self.pool.category_alarms[seen.category]
            self.recovering[seen.category] = Bets.on(1)

    def _look_back(self, threshold: float) -> None:
        """The pool can earn a threshold at which one small category is already known to be wrong."""
        for category, decided in self.pool.decided.items():
            alarm, rings = Cusum(), False
            for seen in decided:
                if seen.score >= threshold:
                    rings = alarm.rings_after(self.budget, bool(seen.wrong), seen.weight_in_category)
            if rings:
                self.pool.category_alarms.pop(category, None)
                self.recovering.setdefault(category, Bets.on(1))

    def _recover(self, seen: Observation) -> None:
        bets = self.recovering[seen.category]
        bets.settle(self.budget, seen.wrong, seen.weight_in_category)
        if bets.e_values()[0] >= REQUIRED_E_VALUE:
            del self.recovering[seen.category]
            self.pool.decided.pop(seen.category, None)
