"""Making a model from examples. No database here, so that live training and `eval` share it."""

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
from ticket_agent.knowledge.triage.model import Model
from ticket_agent.knowledge.triage.network import train_network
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

# How far the model may stray from a label. A reviewer outweighs a file, and a file outweighs the built-in samples.
_REVIEWED_NOISE, _NOISE, _SAMPLE_NOISE = 0.02, 0.05, 0.5
_SAMPLE_KINDS: tuple[Kind, ...] = ("general", "requests", "unsolicited", "vague", "filler", "chinese")
# A sample this near an example, by meaning or by spelling, may well be in scope for this team.
_NEAR_MEANING, _NEAR_SPELLING = 0.4, 0.2
_MEASURED_PER_CATEGORY = 500

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class TrainingExample:
    question: Question
    # None: out of scope.
    category: str | None
    reviewed: bool = False


def fit(encoder: Encoder, descriptions: Mapping[str, str], lessons: Sequence[TrainingExample]) -> Model | None:
    """`descriptions` holds every category, by name. `lessons` are in the order of `take_turns`."""
    if not descriptions:
        return None
    categories = list(descriptions)
    label_of = {name: label for label, name in enumerate([*categories, None])}
    taught = [*_describe(encoder, descriptions), *lessons]
    background = _background(encoder)
    questions = [*(lesson.question for lesson in taught), *background]
    labels = np.array([label_of[lesson.category] for lesson in taught] + [label_of[None]] * len(background))
    noise = np.array(
        [_REVIEWED_NOISE if lesson.reviewed else _NOISE for lesson in taught] + [_SAMPLE_NOISE] * len(background), "f4"
    )

    space = _space(encoder, questions, [lesson.question for lesson in taught])
    points = space.place(questions)
    own, lent = np.arange(len(taught)), np.arange(len(taught), len(questions))
    lent = lent[~_near_any(points[lent], points[own[labels[own] < len(categories)]])]
    chosen = _choose_support(points, labels, noise, own, lent)
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    support, labels = points[chosen], labels[chosen]

    weights = solve(support, noise[chosen], np.eye(len(label_of), dtype=np.float32)[labels])
    # Regression favours categories with many examples.
    sizes = np.bincount(labels)[: len(categories)]
    weights[:, :-1] *= ((sizes / sizes.mean()) ** -0.15).clip(0.8, 1.3)
    network = train_network(support, labels, len(label_of), 1 / noise[chosen])
    return Model(
        categories, space, support, labels, weights, network, _usual_nearness(support, labels, len(categories))
    )


def round_robin(categories: Sequence[str | None]) -> list[int]:
    """Given examples oldest first, the places of those to learn from: each category's newest, then its next, and on."""
    seen: Counter[str | None] = Counter()
    turns = {}
    for place in reversed(range(len(categories))):
        turns[place] = seen[categories[place]]
        seen[categories[place]] += 1
    return sorted(turns, key=turns.__getitem__)[:MAX_EXAMPLES]


def examples_from_texts(encoder: Encoder, texts: Sequence[tuple[str, str]]) -> list[TrainingExample]:
    """From pairs of a text and its category, where the text is no ticket and so has no question to find."""
    vectors = encoder.encode([text for text, _ in texts])
    return [
        TrainingExample(Question(text, vector, detect_language(text) or ""), category)
        for (text, category), vector in zip(texts, vectors, strict=True)
    ]


def _describe(encoder: Encoder, descriptions: Mapping[str, str]) -> list[TrainingExample]:
    """A category's name, its description and each thing that the description lists count as examples."""
    texts = []
    for name, description in descriptions.items():
        words = re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        listed = re.split(r"[,;.]\s+(?:and |or )?|[，、；。\n]", description[:1000])[:12]
        texts += [(text, name) for text in dict.fromkeys([words, description[:1000], *listed]) if text]
    # Names first, so that they are kept however long the descriptions are.
    return examples_from_texts(encoder, [texts[-1 - at] for at in round_robin([name for _, name in reversed(texts)])])


def _background(encoder: Encoder) -> list[Question]:
    """Out-of-scope examples for a team that has none."""
    return [
        Question(text, vector, "zh" if kind == "chinese" else "en")
        for kind in _SAMPLE_KINDS
        for text, vector in zip(*samples(encoder, kind), strict=True)
    ]


def _space(encoder: Encoder, questions: Sequence[Question], taught: Sequence[Question]) -> FeatureSpace:
    readable = readable_languages(encoder)
    known = [question.language in readable for question in taught if question.language]
    centre = np.concatenate([samples(encoder, kind)[1] for kind in _SAMPLE_KINDS if kind != "chinese"]).mean(axis=0)
    return FeatureSpace(centre, Vocabulary.of([one.text for one in questions]), readable, 2 * sum(known) < len(known))


def _near_any(points: Points, others: Points) -> NDArray[np.bool_]:
    known, near = ReferencePoints(points), np.zeros(len(points.foreign), bool)
    for block in others.blocks():
        likeness = known.compare(others[block])
        by_spelling = points.foreign | others.foreign[block, None]
        near |= np.where(by_spelling, likeness.spelling > _NEAR_SPELLING, likeness.meaning > _NEAR_MEANING).any(axis=0)
    return near


def _choose_support(points: Points, labels: Rows, noise: Vectors, own: Rows, lent: Rows) -> Rows:
    """All, if they fit. Otherwise the first half, and then those that a model of that half knows least."""
    if len(own) + len(lent) <= MAX_SUPPORT:
        return np.concatenate([own, lent])
    first, rest = np.concatenate([own[: MAX_SUPPORT // 2], lent]), own[MAX_SUPPORT // 2 :]
    weights = solve(points[first], noise[first], np.eye(labels.max() + 1, dtype=np.float32)[labels[first]])
    known, waiting = ReferencePoints(points[first]), points[rest]
    own_scores = [
        np.einsum("ij,ji->i", known.compare(waiting[block]).kernel, weights[:, labels[rest[block]]])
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
            likeness = ReferencePoints(members).compare(members)
            near = np.where(members.foreign[:, None], likeness.spelling, likeness.meaning)
            # Neither the example itself nor a repeat of it says how far apart different tickets are.
            nearness[rows] = np.where(likeness.spelling > 0.98, 0, near).max(axis=1)
    usual = np.empty((2, category_count + 1), np.float32)
    for foreign, assumed in enumerate((0.4, 0.15)):
        counted = ~np.isnan(nearness) & (support.foreign == foreign)
        totals = np.bincount(labels[counted], nearness[counted], category_count)
        counts = np.bincount(labels[counted], minlength=category_count)
        usual[foreign] = np.append((totals + assumed) / (counts + 1), (totals.sum() + 3 * assumed) / (counts.sum() + 3))
    return usual


def solve(points: Points, noise: Vectors, targets: Vectors) -> Vectors:
    """The weights for which (kernel + noise on its diagonal) @ weights = targets.

    Cholesky by blocks of rows. LAPACK would want the whole square, which takes twice the memory and kernel time.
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
