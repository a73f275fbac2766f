"""A trained model, and its stored form: plain NumPy arrays, which hold no code and no customer's text."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.encoder import Vectors
from ticket_agent.knowledge.triage.network import Network
from ticket_agent.knowledge.triage.similarity import FeatureSpace, Points, Vocabulary

# Raise this when the meaning of stored weights or examples' vectors changes. Both are then made again.
FORMAT = 2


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
