"""A trained model with its network, and its stored form: NumPy arrays, which hold no code and no customer's text."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.encoder import Vectors
from ticket_agent.knowledge.triage.similarity import FeatureSpace, Points, Vocabulary

# Raise this when the meaning of stored weights or examples' vectors changes. Both are then made again.
FORMAT = 2

# Terms are hashed into this many inputs, so that the network does not grow with the vocabulary.
_SLOTS = 1024
_HIDDEN = 256
_BATCH, _EPOCHS, _MIN_STEPS = 256, 12, 120
# The length of the noise that is added to an example, and the share of hidden units that are silenced.
_INPUT_NOISE, _DROPOUT = 1.1, 0.4
_RATES = (0.04, 0.01, 0.004)
# The weights of meaning and of spelling, for text that the encoder reads and for text that it does not.
_READABLE, _FOREIGN = (1, 0.7), (0.3, 1)


@dataclass(frozen=True)
class Model:
    """A label is an index into `categories`. The label after the last category means "out of scope"."""

    categories: list[str]
    space: FeatureSpace
    # The examples that the weights refer to, sorted by label. Every category has at least one.
    support: Points
    labels: NDArray[np.intp]
    # The regression's weights, with a row for each example and a column for each label.
    weights: Vectors
    network: Network
    # How near an example usually is to another in its category, so that a broad category is given more room than a
    # narrow one. The rows are for readable and foreign text. Each category has a column, and the last is for all.
    usual_nearness: Vectors


def pack(model: Model) -> bytes:
    space, support, file = model.space, model.support, io.BytesIO()
    np.savez(
        file,
        allow_pickle=False,
        categories=np.array(model.categories),
        centre=space.centre,
        terms=space.vocabulary.terms,
        rarity=space.vocabulary.rarity,
        readable=np.array(sorted(space.readable)),
        mostly_foreign=space.mostly_foreign,
        vectors=support.vectors.astype(np.float16),
        wording_values=support.wording.data,
        wording_columns=support.wording.indices,
        wording_starts=support.wording.indptr,
        foreign=support.foreign,
        labels=model.labels,
        weights=model.weights,
        inner=model.network.inner,
        bias=model.network.bias,
        outer=model.network.outer,
        usual_nearness=model.usual_nearness,
    )
    return file.getvalue()


def unpack(packed: bytes) -> Model:
    stored = dict(np.load(io.BytesIO(packed), allow_pickle=False))
    vocabulary = Vocabulary(stored["terms"], stored["rarity"])
    space = FeatureSpace(
        stored["centre"], vocabulary, frozenset(stored["readable"].tolist()), bool(stored["mostly_foreign"])
    )
    wording = sparse.csr_array(
        (stored["wording_values"], stored["wording_columns"], stored["wording_starts"]),
        shape=(len(stored["labels"]), len(vocabulary.terms)),
    )
    support = Points(stored["vectors"].astype(np.float32), wording, stored["foreign"])
    categories = stored["categories"].tolist()
    network = Network(stored["inner"], stored["bias"], stored["outer"])
    return Model(categories, space, support, stored["labels"], stored["weights"], network, stored["usual_nearness"])


@dataclass(frozen=True)
class Network:
    """Has one hidden layer. It makes other mistakes than the regression, so disagreement is a warning."""

    inner: Vectors
    bias: Vectors
    outer: Vectors

    def logits(self, points: Points) -> Vectors:
        """A matrix with a row for each text and a column for each label."""
        logits: Vectors = np.maximum(_inputs(points) @ self.inner + self.bias, 0) @ self.outer
        return logits


def train_network(points: Points, labels: NDArray[np.intp], label_count: int, importance: Vectors) -> Network:
    """Minimises cross-entropy by RMSProp. Seeded, so the same examples give the same network."""
    rng, inputs = np.random.default_rng(0), _inputs(points)
    width, batch = inputs.shape[1], min(_BATCH, len(labels))
    inner = 0.3 * rng.standard_normal((width, _HIDDEN), np.float32)
    bias, outer = np.zeros(_HIDDEN, np.float32), np.zeros((_HIDDEN, label_count), np.float32)
    squares = [np.zeros_like(layer) for layer in (inner, bias, outer)]
    # Drawing new noise for each step would take longer than the step.
    noise = rng.standard_normal((8 * batch, width), np.float32) * (_INPUT_NOISE / width**0.5)
    kept = (rng.random((8 * batch, _HIDDEN)) > _DROPOUT) / np.float32(1 - _DROPOUT)
    steps = max(_MIN_STEPS, _EPOCHS * len(labels) // _BATCH)
    batches = rng.choice(len(labels), (steps, batch), p=importance / importance.sum())
    for step, rows in enumerate(batches):
        noise_at, kept_at = rng.integers(7 * batch, size=2)
        noisy = inputs[rows] + noise[noise_at : noise_at + batch]
        hidden = np.maximum(noisy @ inner + bias, 0) * kept[kept_at : kept_at + batch]
        logits = hidden @ outer
        # The floor keeps out subnormal numbers, which are very slow.
        errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(batch), labels[rows]] -= 1
        hidden_errors = (errors @ outer.T) * (hidden > 0)
        gradients = (noisy.T @ hidden_errors, hidden_errors.sum(axis=0), hidden.T @ errors)
        schedule = (1 - step / steps) * (1 - 0.99 ** (step + 1)) ** 0.5
        for layer, square, gradient, rate in zip((inner, bias, outer), squares, gradients, _RATES, strict=True):
            square += 0.01 * (gradient * gradient - square)
            layer -= rate * schedule * gradient / (np.sqrt(square) + 1e-6)
    return Network(inner, bias, outer)


def _inputs(points: Points) -> Vectors:
    wording = points.wording
    # Columns are ordered by the terms' hashes, so the slots are as good as random. Opposite signs cancel collisions.
    turns, slots = np.divmod(wording.indices, _SLOTS)
    signed = np.where(turns % 2, -wording.data, wording.data)
    spelling = sparse.csr_array((signed, slots, wording.indptr), shape=(wording.shape[0], _SLOTS)).toarray()
    weights = np.where(points.foreign[:, None], _FOREIGN, _READABLE).astype(np.float32)
    return np.hstack([points.vectors * weights[:, :1], spelling * weights[:, 1:]])
