"""Making a classifier from examples. No database here, so that live training and `eval` share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ticket_agent.text.encoder import Encoder, Vectors
from ticket_agent.triage.classifier import Classifier


@dataclass(frozen=True)
class Lesson:
    text: str
    vector: Vectors
    category: str | None


def fit(encoder: Encoder, descriptions: Mapping[str, str], lessons: Sequence[Lesson]) -> Classifier:
    if not descriptions:
        return Classifier()
    names = list(descriptions)
    centres = encoder.encode([f"{name.replace('_', ' ')}. {descriptions[name]}" for name in names])
    for lesson in lessons:
        if lesson.category:
            centres[names.index(lesson.category)] += lesson.vector
    return Classifier(names, centres / np.linalg.norm(centres, axis=1, keepdims=True))
