"""Sequential tests that the error rate above a threshold is within the budget, using testing by betting.

For each threshold, the null hypothesis is that the error rate is at least the budget. A bettor starts with wealth 1 and
bets that each draft is right, at odds that are fair when the rate equals the budget. Under the null, the wealth is a
nonnegative supermartingale, so it is an e-value at any stopping time. By Ville's inequality it ever reaches 20 with a
probability of at most 5%, however often it is checked.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

CONFIDENCE = 0.95
REQUIRED_E_VALUE = 1 / (1 - CONFIDENCE)

# The fraction of its wealth that each of four bettors loses on a wrong draft. High stakes win soonest if errors are
# very rare, but only low stakes win if the rate is just within the budget.
_STAKES = np.array([[0.95], [0.7], [0.45], [0.25]])
# Half of the starting wealth is reserved and paid out gradually, half of the reserve within 1,000 drafts. If a new
# classifier starts badly and loses the early wealth, the later payments need not win those losses back.
_RESERVE, _HALF_PAID_AFTER = 0.5, 1000
# Capping the wealth keeps the test valid, and prevents overflow.
_WEALTH_CAP = 1e9

# The candidate thresholds, highest first. A draft is evidence for every threshold at or below its score.
THRESHOLDS = (0.99, 0.98, 0.97, 0.96, *(step / 40 for step in range(38, 7, -1)))
# Fixed-sequence testing needs no correction for multiple tests, but stalls at a threshold that few drafts reach.
# So several sequences run down from different starts, and each gets this share of the 5% error probability.
_STARTS = {0.99: 0.1, 0.95: 0.2, 0.9: 0.2, 0.8: 0.2, 0.65: 0.2, 0.5: 0.1}
_SHARES = np.array(list(_STARTS.values()))
_IN_SEQUENCE = np.array([[threshold <= start for threshold in THRESHOLDS] for start in _STARTS])


@dataclass
class Bets:
    """The wealth from betting on several hypotheses. Each array has a row per stake and a column per hypothesis."""

    wealth: Floats
    # The factor by which the wealth would shrink if every undecided draft turned out wrong.
    undecided_factor: Floats
    drafts: int = 0

    @classmethod
    def on(cls, hypotheses: int) -> Self:
        shape = len(_STAKES), hypotheses
        return cls(np.full(shape, (1 - _RESERVE) / len(_STAKES)), np.ones(shape))

    def settle(self, budget: float, wrong: bool | None, weight: float, first: int = 0) -> None:
        """Settles the bets on one draft, which is evidence for the hypotheses from index `first` on."""
        # Undecided drafts count as wrong. Approving is quicker than correcting, so omitting them would hide errors.
        changed = self.undecided_factor if wrong is None else self.wealth
        changed[:, first:] *= _payout(budget, wrong is not False, weight)
        self.wealth += (_reserve_left(self.drafts) - _reserve_left(self.drafts + 1)) / len(_STAKES)
        np.minimum(self.wealth, _WEALTH_CAP, out=self.wealth)
        self.drafts += 1

    def e_values(self) -> Floats:
        return (self.wealth * self.undecided_factor).sum(axis=0)

    def forecast(self, budget: float, right: Floats, wrong: Floats) -> Floats:
        """Returns the e-values after this many more right and wrong drafts per hypothesis, if all are reviewed."""
        growth = right * np.log(_payout(budget, False, 1)) + wrong * np.log(_payout(budget, True, 1))
        values: Floats = (self.wealth * np.exp(growth.clip(max=100))).sum(axis=0)
        return values


def _payout(budget: float, wrong: bool, weight: float) -> Floats:
    return 1 + _STAKES * (weight * (budget - wrong) / (1 - budget))


def _reserve_left(drafts: int) -> float:
    return _RESERVE * _HALF_PAID_AFTER / (_HALF_PAID_AFTER + drafts)


def threshold_index(score: float) -> int:
    """Returns the index of the highest threshold that the score reaches, or `len(THRESHOLDS)` if it reaches none."""
    return bisect_left(THRESHOLDS, True, key=lambda threshold: score >= threshold)


def combine_e_values(e_values: Floats) -> Floats:
    """Corrects the thresholds' e-values for multiple testing, by a weighted average over the fixed sequences.

    Each sequence contributes its smallest e-value between its start and the threshold. For any threshold that breaks
    the budget, that is at most the e-value of the sequence's first such threshold. One supermartingale therefore bounds
    the results of all bad thresholds, and no further correction is needed.
    """
    smallest = np.minimum.accumulate(np.where(_IN_SEQUENCE, e_values, np.inf), axis=1)
    combined: Floats = _SHARES @ np.where(_IN_SEQUENCE, smallest, 0)
    return combined
