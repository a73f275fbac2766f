"""Showing that an error rate is within a budget, by betting that it is.

Each bet is fair when the rate equals the budget, and loses on average when it is higher. So, by Ville's inequality,
1 ever grows to 20 with a chance of at most 1 in 20 unless the rate is lower, however often anyone looks.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = Annotated[NDArray[np.float64], PlainValidator(np.array), PlainSerializer(np.ndarray.tolist)]

CONFIDENCE = 0.95
REQUIRED_E_VALUE = 1 / (1 - CONFIDENCE)

# The part of its money that each bettor loses on a wrong draft. The bold win soonest if errors are very rare, and
# only the careful win if the rate is just within the budget.
_STAKES = np.array([[0.95], [0.7], [0.45], [0.25]])
# Some money is held back and handed out over time, half of it by this many drafts. A classifier that starts badly
# ruins the first bettors, and the later ones need not win back their losses.
_HELD_BACK, _HALF_HANDED_OUT = 0.5, 1000
# Giving money away is always allowed, and this keeps it finite.
_RICHEST = 1e9


@dataclass
class Bets:
    """On several claims at once. The arrays have a row a stake and a column a claim."""

    money: Floats
    # What would be left of the money if every draft that still waits turned out wrong.
    at_worst: Floats
    drafts: int = 0

    @classmethod
    def on(cls, claims: int) -> Self:
        shape = len(_STAKES), claims
        return cls(np.full(shape, (1 - _HELD_BACK) / len(_STAKES)), np.ones(shape))

    def settle(self, budget: float, wrong: bool | None, weight: float, first_claim: int = 0) -> None:
        """The draft bears on the claims from `first_claim` on."""
        # Right drafts are approved sooner than wrong ones are mended, so leaving out those that wait would flatter.
        changed = self.at_worst if wrong is None else self.money
        changed[:, first_claim:] *= _payout(budget, wrong is not False, weight)
        self.money += (_held_back(self.drafts) - _held_back(self.drafts + 1)) / len(_STAKES)
        np.minimum(self.money, _RICHEST, out=self.money)
        self.drafts += 1

    def e_values(self) -> Floats:
        values: Floats = (self.money * self.at_worst).sum(axis=0)
        return values

    def forecast(self, budget: float, right: Floats, wrong: Floats) -> Floats:
        """The e-values after so many more right and wrong drafts for each claim, all fully reviewed."""
        growth = right * np.log(_payout(budget, False, 1)) + wrong * np.log(_payout(budget, True, 1))
        values: Floats = (self.money * np.exp(growth.clip(max=100))).sum(axis=0)
        return values


def _payout(budget: float, wrong: bool, weight: float) -> Floats:
    payout: Floats = 1 + _STAKES * (weight * (budget - wrong) / (1 - budget))
    return payout


def _held_back(drafts: int) -> float:
    return _HELD_BACK * _HALF_HANDED_OUT / (_HALF_HANDED_OUT + drafts)


# Highest first. A draft counts for every rung at or below its score.
THRESHOLDS = (0.99, 0.98, 0.97, 0.96, *(step / 40 for step in range(38, 7, -1)))
# Testing in a fixed sequence costs no confidence, but stalls for good at a rung that few drafts reach. So there are
# several sequences, which share the confidence.
_STARTS = {0.99: 0.1, 0.95: 0.2, 0.9: 0.2, 0.8: 0.2, 0.65: 0.2, 0.5: 0.1}
_SHARES = np.array(list(_STARTS.values()))
_BEGUN = np.array([[rung <= start for rung in THRESHOLDS] for start in _STARTS])


def threshold_index(score: float) -> int:
    """The place of the highest rung that the score reaches, or one past the last."""
    return bisect_left(THRESHOLDS, True, key=lambda rung: score >= rung)


def combine_e_values(e_values: Floats) -> Floats:
    """For each rung, the sum over the sequences of their share times their weakest e-value on the way down to it.

    For a rung that breaks the budget, each term is at most the e-value of its sequence's first such rung. So one and
    the same fair game bounds the support of all bad rungs, and they need no further correction.
    """
    weakest = np.minimum.accumulate(np.where(_BEGUN, e_values, np.inf), axis=1)
    total: Floats = _SHARES @ np.where(_BEGUN, weakest, 0)
    return total
