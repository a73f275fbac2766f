"""Choosing a question's category."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ticket_agent.text.encoder import Vectors
from ticket_agent.text.question import Question


@dataclass(frozen=True)
class Prediction:
    category: str | None
    # The estimated probability that `category` is right, and is all that the ticket asks about.
    confidence: float
    # The best few categories, best first. The first is `category`.
    alternatives: list[str]


@dataclass(frozen=True)
class Classifier:
    """With no arguments, a classifier that knows no categories."""

    categories: Sequence[str] = ()
    centres: Vectors | None = None
    version: int | None = None

    def classify(self, questions: Sequence[Question]) -> list[Prediction]:
        if self.centres is None:
            return [Prediction(None, 0.0, []) for _ in questions]
        predictions = []
        for question in questions:
            scores = self.centres @ question.vector
            best = [self.categories[index] for index in np.argsort(-scores)[:5]]
            odds = np.exp(20 * scores)
            predictions.append(Prediction(best[0], float(odds.max() / (odds.sum() + np.exp(7))), best))
        return predictions

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        if self.centres is not None:
            np.savez(file, categories=np.array(self.categories), centres=self.centres)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, version: int) -> "Classifier":
        if not stored:
            return cls(version=version)
        arrays = np.load(io.BytesIO(stored), allow_pickle=False)
        return cls(arrays["categories"].tolist(), arrays["centres"], version)
