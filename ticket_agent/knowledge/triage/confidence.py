"""Turning the classifier's features into calibrated probabilities.

There are three logistic models. `bench.triage_confidence` fitted each once, over many data sets and sizes. No
installation refits them, so a confidence of 0.9 means the same for every version of every classifier.
"""

import json
from pathlib import Path
from typing import Literal

import numpy as np

type Features = dict[str, float]

COEFFICIENTS = Path(__file__).with_name("confidence.json")
_coefficients: dict[str, dict[str, Features]] = json.loads(COEFFICIENTS.read_bytes())


def probability(event: Literal["in_scope", "right", "separate"], features: Features, *, foreign: bool) -> float:
    """The probability of an event, in a language that the encoder can read or in a `foreign` one.

    in_scope: the ticket belongs to some category.
    right: given that it does, the best category is the right one.
    separate: a further sentence asks for something else.
    """
    weights = _coefficients["foreign" if foreign else "readable"][event]
    logit = weights["intercept"] + sum(weights[name] * value for name, value in features.items())
    return float(0.5 + 0.5 * np.tanh(logit / 2))
