"""A model as bytes: plain NumPy arrays, which hold no code and no customer's text."""

import io

import numpy as np
from scipy import sparse

from ticket_agent.knowledge.triage.classifier import Model
from ticket_agent.knowledge.triage.network import Network
from ticket_agent.knowledge.triage.similarity import Points, Space
from ticket_agent.knowledge.triage.spelling import Vocabulary

# Raise it when stored weights or examples' vectors would mean something else, so that both are made again.
FORMAT = 2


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
    space = Space(stored["centre"], vocabulary, frozenset(stored["readable"].tolist()), bool(stored["mostly_foreign"]))
    wording = sparse.csr_array(
        (stored["wording_values"], stored["wording_columns"], stored["wording_starts"]),
        shape=(len(stored["labels"]), len(vocabulary.terms)),
    )
    support = Points(stored["vectors"].astype(np.float32), wording, stored["foreign"])
    categories = stored["categories"].tolist()
    network = Network(stored["inner"], stored["bias"], stored["outer"])
    return Model(categories, space, support, stored["labels"], stored["weights"], network, stored["usual_nearness"])
