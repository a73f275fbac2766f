"""Fitting a model to examples. This uses no database, so that live training and `eval triage` can share it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.question import Question
from ticket_agent.base.text.samples import Kind, samples
from ticket_agent.knowledge.triage.model import Model, train_network
from ticket_agent.knowledge.triage.similarity import (
    FeatureSpace,
    Points,
    ReferencePoints,
    Vocabulary,
    readable_languages,
)

# Training learns from at most MAX_EXAMPLES, and a model keeps at most MAX_SUPPORT. Together they bound time and memory.
MAX_EXAMPLES = 30_000
MAX_SUPPORT = 12_000

# How far the model may stray from a label. A reviewer's label counts most, then a file's, then a built-in sample's.
_REVIEWED_NOISE, _NOISE, _SAMPLE_NOISE = 0.02, 0.05, 0.5
_SAMPLE_KINDS: tuple[Kind, ...] = ("general", "requests", "unsolicited", "vague", "filler", "chinese")
# A built-in sample this near to an in-scope example may be in scope for this team, so it is left out.
_NEAR_MEANING, _NEAR_SPELLING = 0.4, 0.2
_MEASURED_PER_CATEGORY = 500

type Rows = NDArray[np.intp]


@dataclass(frozen=True)
class TrainingExample:
    question: Question
    # None if the example is out of scope.
    category: str | None
    reviewed: bool = False


def fit(encoder: Encoder, descriptions: Mapping[str, str], examples: Sequence[TrainingExample]) -> Model | None:
    """`descriptions` has every category, by name. `examples` must be in the order that `round_robin` gives."""
    if not descriptions:
        return None
    categories = list(descriptions)
    label_of = {name: label for label, name in enumerate([*categories, None])}
    team_examples = [*_examples_from_descriptions(encoder, descriptions), *examples]
    background = _background(encoder)
    questions = [*(example.question for example in team_examples), *background]
    labels = np.array([label_of[example.category] for example in team_examples] + [label_of[None]] * len(background))
    noise = np.array(
        [_REVIEWED_NOISE if example.reviewed else _NOISE for example in team_examples]
        + [_SAMPLE_NOISE] * len(background),
        "f4",
    )

    space = _feature_space(encoder, questions, [example.question for example in team_examples])
    points = space.place(questions)
    own, borrowed = np.arange(len(team_examples)), np.arange(len(team_examples), len(questions))
    borrowed = borrowed[~_near_any(points[borrowed], points[own[labels[own] < len(categories)]])]
    chosen = _choose_support(points, labels, noise, own, borrowed)
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    support, labels = points[chosen], labels[chosen]

    weights = solve(support, noise[chosen], np.eye(len(label_of), dtype=np.float32)[labels])
    # Regression favours categories with many examples, so scale their weights down a little.
    sizes = np.bincount(labels)[: len(categories)]
    weights[:, :-1] *= ((sizes / sizes.mean()) ** -0.15).clip(0.8, 1.3)
    network = train_network(support, labels, len(label_of), 1 / noise[chosen])
    return Model(
        categories, space, support, labels, weights, network, _usual_nearness(support, labels, len(categories))
    )


def round_robin(categories: Sequence[str | None]) -> list[int]:
    """The indices of the examples to learn from, given their categories, oldest first.

    Each category's newest example comes first, then each one's second newest, and so on up to MAX_EXAMPLES.
    """
    seen: Counter[str | None] = Counter()
    turns = {}
    for place in reversed(range(len(categories))):
        turns[place] = seen[categories[place]]
        seen[categories[place]] += 1
    return sorted(turns, key=turns.__getitem__)[:MAX_EXAMPLES]


def examples_from_texts(encoder: Encoder, texts: Sequence[tuple[str, str]]) -> list[TrainingExample]:
    """Examples from (text, category) pairs. The texts are not tickets, so no greeting or signature is removed."""
    vectors = encoder.encode([text for text, _ in texts])
    return [
        TrainingExample(Question(text, vector, detect_language(text) or ""), category)
        for (text, category), vector in zip(texts, vectors, strict=True)
    ]


def _examples_from_descriptions(encoder: Encoder, descriptions: Mapping[str, str]) -> list[TrainingExample]:
    """A category's name, its description and each thing that the description lists count as examples."""
    texts = []
    for name, description in descriptions.items():
        words = re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        listed = re.split(r"[,;.]\s+(?:and |or )?|[，、；。\n]", description[:1000])[:12]
        texts += [(text, name) for text in dict.fromkeys([words, description[:1000], *listed]) if text]
    # Put the names first, so that they are kept however long the descriptions are.
    return examples_from_texts(encoder, [texts[-1 - at] for at in round_robin([name for _, name in reversed(texts)])])


def _background(encoder: Encoder) -> list[Question]:
    """Built-in out-of-scope examples, because most teams have none of their own."""
    return [
        Question(text, vector, "zh" if kind == "chinese" else "en")
        for kind in _SAMPLE_KINDS
        for text, vector in zip(*samples(encoder, kind), strict=True)
    ]


def _feature_space(encoder: Encoder, questions: Sequence[Question], team_examples: Sequence[Question]) -> FeatureSpace:
    readable = readable_languages(encoder)
    known = [question.language in readable for question in team_examples if question.language]
    centre = np.concatenate([samples(encoder, kind)[1] for kind in _SAMPLE_KINDS if kind != "chinese"]).mean(axis=0)
    return FeatureSpace(centre, Vocabulary.of([one.text for one in questions]), readable, 2 * sum(known) < len(known))


def _near_any(points: Points, others: Points) -> NDArray[np.bool_]:
    references, near = ReferencePoints(points), np.zeros(len(points.foreign), bool)
    for block in others.blocks():
        similarities = references.compare(others[block])
        by_spelling = points.foreign | others.foreign[block, None]
        pairs = np.where(by_spelling, similarities.spelling > _NEAR_SPELLING, similarities.meaning > _NEAR_MEANING)
        near |= pairs.any(axis=0)
    return near


def _choose_support(points: Points, labels: Rows, noise: Vectors, own: Rows, borrowed: Rows) -> Rows:
    """The examples that the model keeps. Past MAX_SUPPORT: a first half, plus those that a fit to it scores worst."""
    if len(own) + len(borrowed) <= MAX_SUPPORT:
        return np.concatenate([own, borrowed])
    first, rest = np.concatenate([own[: MAX_SUPPORT // 2], borrowed]), own[MAX_SUPPORT // 2 :]
    weights = solve(points[first], noise[first], np.eye(labels.max() + 1, dtype=np.float32)[labels[first]])
    references, waiting = ReferencePoints(points[first]), points[rest]
    own_scores = [
        np.einsum("ij,ji->i", references.compare(waiting[block]).kernel, weights[:, labels[rest[block]]])
        for block in waiting.blocks()
    ]
    least_known = rest[np.argsort(np.concatenate(own_scores), kind="stable")]
    return np.concatenate([first, least_known[: MAX_SUPPORT - len(first)]])


def _usual_nearness(support: Points, labels: Rows, category_count: int) -> Vectors:
    nearness = np.full(len(labels), np.nan)
    for label in range(category_count):
        rows = np.flatnonzero(labels == label)[:_MEASURED_PER_CATEGORY]
        if len(rows) > 1:
            members = support[rows]
            similarities = ReferencePoints(members).compare(members)
            near = np.where(members.foreign[:, None], similarities.spelling, similarities.meaning)
            # Neither the example itself nor a repeat of it says how far apart different tickets are.
            nearness[rows] = np.where(similarities.spelling > 0.98, 0, near).max(axis=1)
    usual = np.empty((2, category_count + 1), np.float32)
    for foreign, assumed in enumerate((0.4, 0.15)):
        counted = ~np.isnan(nearness) & (support.foreign == foreign)
        totals = np.bincount(labels[counted], nearness[counted], category_count)
        counts = np.bincount(labels[counted], minlength=category_count)
        usual[foreign] = np.append((totals + assumed) / (counts + 1), (totals.sum() + 3 * assumed) / (counts.sum() + 3))
    return usual


def solve(points: Points, noise: Vectors, targets: Vectors) -> Vectors:
    """Kernel ridge regression: the weights for which (kernel + diag(noise)) @ weights = targets.

    This is a Cholesky factorisation by blocks of rows. LAPACK needs the whole square matrix, which would take twice the
    memory and twice the time to compute the kernel.
    """
    blocks = points.blocks()
    # For each block: the factor's rows left of the diagonal, and the inverse of its square on the diagonal.
    lefts: list[Vectors] = []
    inverses: list[Vectors] = []
    weights = targets.copy()
    for block in blocks:
        rows = ReferencePoints(points[: block.stop]).compare(points[block]).kernel
        for above, left, inverse in zip(blocks, lefts, inverses, strict=False):
            rows[:, above] = (rows[:, above] - rows[:, : above.start] @ left.T) @ inverse.T
        left = rows[:, : block.start]
        square = rows[:, block] + np.diag(noise[block]) - left @ left.T
        lefts.append(left)
        inverses.append(np.linalg.inv(np.linalg.cholesky(square)))
        weights[block] = inverses[-1] @ (weights[block] - left @ weights[: block.start])
    for block, left, inverse in reversed(list(zip(blocks, lefts, inverses, strict=True))):
        weights[block] = inverse.T @ weights[block]
        weights[: block.start] -= left.T @ weights[block]
    return weights
