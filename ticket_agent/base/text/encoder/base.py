"""What every encoder offers, wherever its model runs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.errors import Refusal

Vectors = NDArray[np.float32]

# Texts are cut to this length. It is more than a local model reads, and fits an endpoint with a context of 512 tokens.
MAX_BYTES = 1200


class EncoderUnavailable(Refusal):
    """The model could not be downloaded, or the endpoint gave no vectors. Trying later may work."""


class Encoder(ABC):
    def __init__(self, name: str, prompts: dict[str, str]) -> None:
        # The name changes whenever the vectors would, so that stored vectors are never compared with another model's.
        self.name = name
        # The E5 models need prefixes, but name them only in the prose of their model cards.
        if not any(prompts.values()) and re.search(r"\be5-(small|base|large)(?!-instruct)", name, re.IGNORECASE):
            prompts = {"query": "query: ", "passage": "passage: "}
        self._question_prefix = prompts.get("query", "")
        self._passage_prefix = prompts.get("document") or prompts.get("passage", "")

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Returns one unit-length row for each text. A text's vector does not depend on the others in the call."""
        return self._unit_vectors(self._question_prefix, texts)

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        """Like `encode`, for texts that answer questions. Some models expect another prefix before them."""
        return self._unit_vectors(self._passage_prefix, texts)

    def encode_tokens(self, text: str) -> Vectors | None:
        """Returns one unit-length row for each token in its context, or None if this encoder cannot give them."""
        return None

    def _unit_vectors(self, prefix: str, texts: Sequence[str]) -> Vectors:
        return unit_length(self._embed([prefix + text for text in texts])) if texts else np.zeros((0, 0), np.float32)

    @abstractmethod
    def _embed(self, texts: list[str]) -> Vectors: ...


def unit_length(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)


def centred(vectors: Vectors, centre: Vectors) -> Vectors:
    """Subtracts what all texts share. Some encoders find all texts alike, and this puts encoders on one scale."""
    return unit_length(vectors - centre)
