"""The thresholds that may be certified, and how trying them all still errs only once in twenty."""

from bisect import bisect_left

import numpy as np

from ticket_agent.assistant.autonomy.betting import Floats

# Highest first. A draft counts for every rung at or below its score.
RUNGS = (0.99, 0.98, 0.97, 0.96, *(step / 40 for step in range(38, 7, -1)))

# Testing in a fixed sequence costs no confidence, but stalls for good at a rung that few drafts reach. So there are
# several sequences, which share the confidence.
_STARTS = {0.99: 0.1, 0.95: 0.2, 0.9: 0.2, 0.8: 0.2, 0.65: 0.2, 0.5: 0.1}
_SHARES = np.array(list(_STARTS.values()))
_BEGUN = np.array([[rung <= start for rung in RUNGS] for start in _STARTS])


def first_rung(score: float) -> int:
    """The place of the highest rung that the score reaches, or one past the last."""
    return bisect_left(RUNGS, True, key=lambda rung: score >= rung)


def support(e_values: Floats) -> Floats:
    """For each rung, the sum over the sequences of their share times their weakest e-value on the way down to it.

    For a rung that breaks the budget, each term is at most the e-value of its sequence's first such rung. So one and
    the same fair game bounds the support of all bad rungs, and they need no further correction.
    """
    weakest = np.minimum.accumulate(np.where(_BEGUN, e_values, np.inf), axis=1)
    total: Floats = _SHARES @ np.where(_BEGUN, weakest, 0)
    return total
