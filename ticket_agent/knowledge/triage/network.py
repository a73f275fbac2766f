"""A second learner, with one hidden layer. It errs on other tickets than the regression, so its doubt counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.encoder import Vectors
from ticket_agent.knowledge.triage.similarity import Points

# Terms share this many inputs, so that the network's size does not grow with the vocabulary.
_SLOTS = 1024
_HIDDEN = 256
_BATCH, _PASSES, _LEAST_STEPS = 256, 12, 120
# The length of the noise that is added to an example, and the share of hidden units that are silenced.
_BLUR, _DROPOUT = 1.1, 0.4
_RATES = (0.04, 0.01, 0.004)
# The weights of meaning and of spelling, for text that the encoder reads and for text that it does not.
_READABLE, _FOREIGN = (1, 0.7), (0.3, 1)


@dataclass(frozen=True)
class Network:
    inner: Vectors
    bias: Vectors
    outer: Vectors

    def logits(self, points: Points) -> Vectors:
        """A row a text and a column a label."""
        logits: Vectors = np.maximum(_inputs(points) @ self.inner + self.bias, 0) @ self.outer
        return logits


def train_network(points: Points, labels: NDArray[np.intp], label_count: int, importance: Vectors) -> Network:
    """Minimises cross-entropy by RMSProp. Seeded, so the same examples give the same network."""
    chance, inputs = np.random.default_rng(0), _inputs(points)
    width, batch = inputs.shape[1], min(_BATCH, len(labels))
    inner = 0.3 * chance.standard_normal((width, _HIDDEN), np.float32)
    bias, outer = np.zeros(_HIDDEN, np.float32), np.zeros((_HIDDEN, label_count), np.float32)
    squares = [np.zeros_like(layer) for layer in (inner, bias, outer)]
    # Drawing new noise for each step would take longer than the step.
    blurs = chance.standard_normal((8 * batch, width), np.float32) * (_BLUR / width**0.5)
    kept = (chance.random((8 * batch, _HIDDEN)) > _DROPOUT) / np.float32(1 - _DROPOUT)
    steps = max(_LEAST_STEPS, _PASSES * len(labels) // _BATCH)
    batches = chance.choice(len(labels), (steps, batch), p=importance / importance.sum())
    for step, rows in enumerate(batches):
        blur, keep = chance.integers(7 * batch, size=2)
        given = inputs[rows] + blurs[blur : blur + batch]
        hidden = np.maximum(given @ inner + bias, 0) * kept[keep : keep + batch]
        logits = hidden @ outer
        # The floor keeps out subnormal numbers, which are very slow.
        errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(batch), labels[rows]] -= 1
        blame = (errors @ outer.T) * (hidden > 0)
        slopes = (given.T @ blame, blame.sum(axis=0), hidden.T @ errors)
        pace = (1 - step / steps) * (1 - 0.99 ** (step + 1)) ** 0.5
        for layer, square, slope, rate in zip((inner, bias, outer), squares, slopes, _RATES, strict=True):
            square += 0.01 * (slope * slope - square)
            layer -= rate * pace * slope / (np.sqrt(square) + 1e-6)
    return Network(inner, bias, outer)


def _inputs(points: Points) -> Vectors:
    wording = points.wording
    # Columns are in the order of the terms' hashes, and so as good as random. Opposite signs let collisions cancel.
    turns, slots = np.divmod(wording.indices, _SLOTS)
    signed = np.where(turns % 2, -wording.data, wording.data)
    spelling = sparse.csr_array((signed, slots, wording.indptr), shape=(wording.shape[0], _SLOTS)).toarray()
    weights = np.where(points.foreign[:, None], _FOREIGN, _READABLE).astype(np.float32)
    return np.hstack([points.vectors * weights[:, :1], spelling * weights[:, 1:]])
