"""Scoring triage on labelled tickets, with the code that live tickets use and no database."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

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
ERROR_RATES = (0.01, 0.02, 0.05, 0.1)
THRESHOLDS = (0.8, 0.9, 0.95)
MISTAKES_SHOWN = 10


@dataclass(frozen=True)
class ScoredRow:
    row: LabelledRow
    prediction: Prediction

    @property
    def right(self) -> bool:
        """The classifier always names a category, so an out-of-scope row always counts as wrong."""
        return spelling_key(self.row.category) == spelling_key(self.prediction.category or "")


def train_on(encoder: Encoder, rows: Sequence[LabelledRow]) -> Classifier:
    """The classifier that a new installation has after importing these rows."""
    names = first_spellings(row.category for row in rows if row.category)
    rows = list(distinct(rows).values())
    categories = [names.get(spelling_key(row.category)) for row in rows]
    places = round_robin(categories)
    questions = read_rows(encoder, [rows[place] for place in places])
    examples = [TrainingExample(question, categories[place]) for question, place in zip(questions, places, strict=True)]
    model = fit(encoder, dict.fromkeys(sorted(names.values()), ""), examples)
    if model is None:
        raise InvalidInput("No training row has a category.")
    return Classifier(unpack(pack(model)))


def read_rows(encoder: Encoder, rows: Sequence[LabelledRow]) -> list[Question]:
    asked = [RawQuestion(row.text, row.subject) for row in rows]
    return [one for batch in batched(asked, _BATCH, strict=False) for one in read_questions(encoder, batch)]


def predict(encoder: Encoder, classifier: Classifier, rows: Sequence[LabelledRow]) -> list[ScoredRow]:
    batches = (read_rows(encoder, batch) for batch in batched(rows, _BATCH, strict=False))
    predictions = [prediction for questions in batches for prediction in classifier.classify(questions)]
    return [ScoredRow(row, prediction) for row, prediction in zip(rows, predictions, strict=True)]


def accuracy(scored: Sequence[ScoredRow]) -> float | None:
    """The share of in-scope rows that are right. None if no row is in scope."""
    right = [one.right for one in scored if one.row.category]
    return sum(right) / len(right) if right else None


def coverage(scored: Sequence[ScoredRow], error_rate: float) -> tuple[float, float | None]:
    """The largest share of rows that one threshold lets through within the error rate, and that threshold."""
    ranked = sorted(scored, key=lambda one: -one.prediction.confidence)
    confidences = np.array([one.prediction.confidence for one in ranked])
    errors = np.cumsum([not one.right for one in ranked]) / np.arange(1, len(ranked) + 1)
    # A threshold cannot separate rows of equal confidence.
    cuts = np.flatnonzero((errors <= error_rate) & (np.diff(confidences, append=-1) < 0))
    return (float(cuts[-1] + 1) / len(ranked), float(confidences[cuts[-1]])) if len(cuts) else (0.0, None)


def at_threshold(scored: Sequence[ScoredRow], threshold: float) -> tuple[float, float | None]:
    """The share of rows at or above a confidence, and the share of those that are wrong."""
    wrong = [not one.right for one in scored if one.prediction.confidence >= threshold]
    return len(wrong) / len(scored), sum(wrong) / len(wrong) if wrong else None


def report(train: Sequence[LabelledRow], scored: Sequence[ScoredRow]) -> Iterator[str]:
    """The lines that `eval triage` prints."""
    outside = sum(not one.row.category for one in scored)
    yield f"Trained on {len(train):,} rows. Scored {len(scored):,}, of which {outside:,} are out of scope."
    yield from _caveats(train, [one.row for one in scored])
    right = accuracy(scored)
    yield f"\nAccuracy on rows in scope: {'none to score' if right is None else f'{right:.1%}'}"
    yield "\nCoverage, with the threshold picked in hindsight"
    for rate in ERROR_RATES:
        share, threshold = coverage(scored, rate)
        above = "" if threshold is None else f", from confidence {threshold:.3f}"
        yield f"  at most {rate:>3.0%} wrong: {share:>6.1%} of rows{above}"
    yield "\nAt fixed thresholds"
    for least in THRESHOLDS:
        share, wrong = at_threshold(scored, least)
        errors = "" if wrong is None else f", {wrong:.1%} of them wrong"
        yield f"  confidence {least:.2f}: {share:>6.1%} of rows{errors}"
    yield from _mistakes(scored)


def _mistakes(scored: Sequence[ScoredRow]) -> Iterator[str]:
    missed = [one for one in scored if not one.right]
    names = first_spellings(one.row.category for one in scored)
    pairs = (
        (names[spelling_key(one.row.category)], one.prediction.category or "") for one in missed if one.row.category
    )
    if confused := Counter(pairs).most_common(MISTAKES_SHOWN):
        yield "\nMost confused"
        yield from (f"  {count:>4}  {right} taken for {chosen}" for (right, chosen), count in confused)
    if missed:
        yield "\nMissed with the most confidence"
    for one in sorted(missed, key=lambda one: -one.prediction.confidence)[:MISTAKES_SHOWN]:
        row, guess = one.row, one.prediction
        yield f"  {guess.confidence:.2f}  {row.place}: {' '.join(f'{row.subject} {row.text}'.split())[:100]}"
        yield f"        {row.category or 'out of scope'} taken for {guess.category}"


def _caveats(train: Sequence[LabelledRow], test: Sequence[LabelledRow]) -> Iterator[str]:
    """Warnings about whatever makes the scores look better or worse than they would on live tickets."""
    trained_on = {digest for digest, _ in distinct(train)}
    if repeated := sum(digest in trained_on for digest, _ in distinct(test)):
        yield f"Test texts that are also in the training file, and so flatter the scores: {repeated:,}."
    known = {spelling_key(row.category) for row in train}
    names = first_spellings(row.category for row in test if row.category)
    if unknown := [name for key, name in names.items() if key not in known]:
        yield f"Test categories that have no training row, and so count as wrong: {', '.join(unknown[:10])}."
