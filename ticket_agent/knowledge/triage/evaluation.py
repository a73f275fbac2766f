"""Scoring triage on labelled tickets, with the code that live tickets use and no database."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question, RawQuestion, read_questions
from ticket_agent.knowledge.triage.categories import first_spellings, spelling_key
from ticket_agent.knowledge.triage.classifier import Classifier, Prediction
from ticket_agent.knowledge.triage.examples import LabelledRow, distinct
from ticket_agent.knowledge.triage.fitting import TrainingExample, fit, round_robin
from ticket_agent.knowledge.triage.model import pack, unpack

_BATCH = 250


@dataclass(frozen=True)
class ScoredRow:
    row: LabelledRow
    prediction: Prediction

    @property
    def right(self) -> bool:
        """Answering an out-of-scope row is always wrong."""
        return spelling_key(self.row.category) == spelling_key(self.prediction.category or "")


def train_on(encoder: Encoder, rows: Sequence[LabelledRow]) -> Classifier:
    """The classifier that a new installation has after importing these rows."""
    names = first_spellings(row.category for row in rows if row.category)
    rows = list(distinct(rows).values())
    categories = [names.get(spelling_key(row.category)) for row in rows]
    places = round_robin(categories)
    questions = read_rows(encoder, [rows[place] for place in places])
    lessons = [TrainingExample(question, categories[place]) for question, place in zip(questions, places, strict=True)]
    model = fit(encoder, dict.fromkeys(sorted(names.values()), ""), lessons)
    if model is None:
        raise InvalidInput("No training row has a category.")
    return Classifier(unpack(pack(model)))


def read_rows(encoder: Encoder, rows: Sequence[LabelledRow]) -> list[Question]:
    asked = [RawQuestion(row.text, row.subject) for row in rows]
    return [one for at in range(0, len(asked), _BATCH) for one in read_questions(encoder, asked[at : at + _BATCH])]


def predict(encoder: Encoder, classifier: Classifier, rows: Sequence[LabelledRow]) -> list[ScoredRow]:
    batches = (read_rows(encoder, rows[at : at + _BATCH]) for at in range(0, len(rows), _BATCH))
    predictions = [prediction for questions in batches for prediction in classifier.classify(questions)]
    return [ScoredRow(row, prediction) for row, prediction in zip(rows, predictions, strict=True)]


def accuracy(outcomes: Sequence[ScoredRow]) -> float | None:
    """On the rows that are in scope. None if there are none."""
    right = [outcome.right for outcome in outcomes if outcome.row.category]
    return sum(right) / len(right) if right else None


def coverage(outcomes: Sequence[ScoredRow], error_rate: float) -> tuple[float, float | None]:
    """The largest share of rows that one threshold lets through within the error rate, and that threshold."""
    ranked = sorted(outcomes, key=lambda outcome: -outcome.prediction.confidence)
    confidences = np.array([outcome.prediction.confidence for outcome in ranked])
    errors = np.cumsum([not outcome.right for outcome in ranked]) / np.arange(1, len(ranked) + 1)
    # No threshold parts rows of equal confidence.
    cuts = np.flatnonzero((errors <= error_rate) & (np.diff(confidences, append=-1) < 0))
    return (float(cuts[-1] + 1) / len(ranked), float(confidences[cuts[-1]])) if len(cuts) else (0.0, None)


def at_threshold(outcomes: Sequence[ScoredRow], threshold: float) -> tuple[float, float | None]:
    """The share of rows at or above a confidence, and the share of those that are wrong."""
    wrong = [not outcome.right for outcome in outcomes if outcome.prediction.confidence >= threshold]
    return len(wrong) / len(outcomes), sum(wrong) / len(wrong) if wrong else None


def confusions(outcomes: Sequence[ScoredRow]) -> list[tuple[tuple[str, str], int]]:
    """Pairs of the right category and the one chosen, most frequent first."""
    names = first_spellings(outcome.row.category for outcome in outcomes)
    return Counter(
        (names[spelling_key(outcome.row.category)], outcome.prediction.category or "")
        for outcome in outcomes
        if outcome.row.category and not outcome.right
    ).most_common()


def caveats(train: Sequence[LabelledRow], test: Sequence[LabelledRow]) -> Iterator[str]:
    """What makes the scores look better or worse than live tickets would."""
    taught = {digest for digest, _ in distinct(train)}
    if repeated := sum(digest in taught for digest, _ in distinct(test)):
        yield f"Test texts that are also in the training file, and so flatter the scores: {repeated:,}."
    known = {spelling_key(row.category) for row in train}
    names = first_spellings(row.category for row in test if row.category)
    if unknown := [name for key, name in names.items() if key not in known]:
        yield f"Test categories that have no training row, and so count as wrong: {', '.join(unknown[:10])}."
