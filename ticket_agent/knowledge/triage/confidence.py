"""From the evidence for a category to the probability that it is right.

Three logistic models, each fitted once over many sets, sizes and numbers of categories by `bench.triage_confidence`.
No installation refits them, so 0.9 means the same for every version of its classifier.
"""

import json
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

COEFFICIENTS = Path(__file__).with_name("confidence.json")

Features = dict[str, float]
# The ticket belongs to some category; if so, to this one; a further sentence asks for something else.
Claim = Literal["in_scope", "right", "separate"]


def probability(claim: Claim, clues: Features, *, foreign: bool) -> float:
    weights = _coefficients()["foreign" if foreign else "readable"][claim]
    logit = weights["intercept"] + sum(weights[name] * value for name, value in clues.items())
    return float(0.5 + 0.5 * np.tanh(logit / 2))


@cache
def _coefficients() -> dict[str, dict[str, Features]]:
    return dict(json.loads(COEFFICIENTS.read_bytes()))
