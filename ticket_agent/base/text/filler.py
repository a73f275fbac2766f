"""Telling small talk, apologies and disclaimers from sentences that say what the customer needs."""

from functools import lru_cache

import numpy as np

from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.samples import samples

_SHARPNESS = 2
_SMOOTHING = 0.2


def substance_of(encoder: Encoder, vectors: Vectors) -> Vectors:
    """Scores each English sentence: about 0 for filler, about 1 for a stated need, and between for other text."""
    centre, known, weights = _fitted(encoder)
    substance: Vectors = 0.5 + _kernel(centred(vectors, centre), known) @ weights
    return substance


def centred(vectors: Vectors, centre: Vectors) -> Vectors:
    """Subtracts what all texts share. Some encoders find all texts alike, and this puts encoders on one scale."""
    moved = vectors - centre
    moved /= np.linalg.norm(moved, axis=1, keepdims=True).clip(1e-9)
    return moved


@lru_cache(maxsize=4)
def _fitted(encoder: Encoder) -> tuple[Vectors, Vectors, Vectors]:
    """Fits a kernel ridge regression to the samples. Returns their centre, their centred vectors and the weights."""
    filler = samples(encoder, "filler")[1]
    requests = np.concatenate([samples(encoder, "requests")[1], samples(encoder, "general")[1]])
    both = np.concatenate([filler, requests])
    centre = both.mean(axis=0)
    known = centred(both, centre)
    targets = np.repeat([-0.5, 0.5], [len(filler), len(requests)])
    weights = np.linalg.solve(_kernel(known, known) + _SMOOTHING * np.eye(len(known)), targets)
    return centre, known, weights.astype(np.float32)


def _kernel(vectors: Vectors, known: Vectors) -> Vectors:
    likeness: Vectors = np.exp(_SHARPNESS * (vectors @ known.T - 1))
    return likeness
