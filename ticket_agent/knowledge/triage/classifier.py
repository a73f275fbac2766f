"""Choosing a question's category, by kernel ridge regression over the examples and by a small neural network.

Each question is scored whole and sentence by sentence. These are its "readings", and their scores are blended.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from scipy import sparse

from ticket_agent.base.text.encoder import Vectors
from ticket_agent.base.text.question import Question, QuestionSentence
from ticket_agent.base.text.sentences import is_addition, is_asking, is_follow_up
from ticket_agent.knowledge.triage.model import Model
from ticket_agent.knowledge.triage.similarity import ReferencePoints

type Features = dict[str, float]

# Logistic models that turn features into probabilities. `bench.triage_confidence` fitted them once, over many data sets
# and sizes. No installation refits them, so a confidence of 0.9 means the same for every version of every classifier.
COEFFICIENTS = Path(__file__).with_name("confidence.json")
_coefficients: dict[str, dict[str, Features]] = json.loads(COEFFICIENTS.read_bytes())

ALTERNATIVES = 5
_NEIGHBOURS = 3
# The weight of the network's logits beside the regression's scores. It is just enough to settle close calls.
_NETWORK_WEIGHT = 0.03
# Multiplying the regression's scores by this turns them into logits.
_SCORE_SCALE = 10
# The confidence models were fitted on categories with at most this many examples.
_LARGE_CATEGORY = 100

# These set how the readings of a question are blended. See `_reading_weights`.
_FOCUS = 8
_WHOLE_BONUS = 0.15
_SUBSTANCE_WEIGHT = 0.5
# A sentence is only an aside if its substance, and its score for every other category, are below these.
_ASIDE_SUBSTANCE, _ASIDE_SCORE, _FOREIGN_ASIDE_SCORE = 0.55, 0.3, 0.15
_SUBJECT_SCORE = 0.7


@dataclass(frozen=True)
class Prediction:
    category: str | None
    # The estimated probability that `category` is right, and is all that the ticket asks about.
    confidence: float
    # The best few categories, best first. The first is `category`.
    alternatives: list[str]


@dataclass(frozen=True)
class Evidence:
    """What a prediction rests on. The names of the features are the keys of confidence.json."""

    ranking: list[str]
    foreign: bool
    features: Features
    # The features of each further sentence that might ask for something else.
    sentence_features: list[Features]

    @property
    def confidence(self) -> float:
        """The probability that the ticket is in scope, the category is right, and no sentence asks for more."""
        models = _coefficients["foreign" if self.foreign else "readable"]
        separate = max((_probability(models["separate"], one) for one in self.sentence_features), default=0)
        in_scope, right = (_probability(models[event], self.features) for event in ("in_scope", "right"))
        return in_scope * right * (1 - separate)


class Classifier:
    """Safe to share between threads. Without a model it knows no categories."""

    def __init__(self, model: Model | None = None, version: int | None = None) -> None:
        self.version = version
        self._scorer = _Scorer(model) if model else None

    def classify(self, questions: Sequence[Question]) -> list[Prediction]:
        if self._scorer is None:
            return [Prediction(None, 0.0, []) for _ in questions]
        return [
            # A text without a letter or digit gets no confidence, because all such texts look alike to an encoder.
            Prediction(
                found.ranking[0], found.confidence if any(map(str.isalnum, question.text)) else 0.0, found.ranking
            )
            for question, found in zip(questions, self.examine(questions), strict=True)
        ]

    def examine(self, questions: Sequence[Question]) -> list[Evidence]:
        """The evidence for each question, or an empty list if there is no model."""
        if self._scorer is None:
            return []
        # Small batches bound the memory, because each sentence is compared with every example.
        return [found for batch in batched(questions, 32, strict=False) for found in self._scorer.examine(batch)]


class _Scorer:
    def __init__(self, model: Model) -> None:
        self._categories, self._space, self._network = model.categories, model.space, model.network
        self._weights, self._usual_nearness = model.weights, model.usual_nearness
        self._examples = ReferencePoints(model.support)
        # The examples of category n are the rows from `_bounds[n]` up to `_bounds[n + 1]`.
        self._bounds = np.searchsorted(model.labels, np.arange(len(model.categories) + 1))
        self._familiar_terms = _familiar_terms(model)

    def examine(self, questions: Sequence[Question]) -> list[Evidence]:
        points = self._space.place([reading for question in questions for reading in _readings(question)])
        similarities = self._examples.compare(points)
        scores, logits = similarities.kernel @ self._weights, self._network.logits(points)
        nearest_spelling = np.maximum.reduceat(similarities.spelling[:, : self._bounds[-1]], self._bounds[:-1], axis=1)
        # The share of each reading's wording that each category has seen, in any of its examples.
        familiarity = (points.wording.power(2) @ self._familiar_terms).toarray()

        found, start = [], 0
        for question in questions:
            rows = slice(start, start + 1 + len(question.sentences))
            start, foreign = rows.stop, bool(points.foreign[rows.start])
            weights = _reading_weights(scores[rows, :-1].max(axis=1), question.sentences)
            blended, spelling = weights @ scores[rows], weights @ nearest_spelling[rows]
            blended_logits, familiar = weights @ logits[rows], weights @ familiarity[rows]
            order = np.argsort(-(blended + _NETWORK_WEIGHT * blended_logits)[:-1], kind="stable")[:ALTERNATIVES]
            best = order[0]
            members = slice(self._bounds[best], self._bounds[best + 1])
            own = (similarities.spelling if foreign else similarities.meaning)[rows, members]
            nearest = weights @ np.sort(own, axis=1)[:, -_NEIGHBOURS:]
            score, runner_up = float(blended[best]), float(blended[order[1:]].max(initial=0))
            features = {
                "score": min(score, 1.0),
                "weak_score": min(score, 0.25),
                "runner_up": runner_up,
                "contest": min(runner_up / max(score, 0.01), 1.0),
                "scatter": float(np.linalg.norm(np.delete(blended[:-1], best))),
                "nearness": float(nearest[-1]),
                "neighbourhood": float(nearest.mean()),
                "usual_nearness": float(self._usual_nearness[int(foreign), -1]),
                "usual_nearness_here": float(self._usual_nearness[int(foreign), best]),
                "spelling": float(spelling[best]),
                "spelling_elsewhere": float(np.delete(spelling, best).max(initial=0)),
                "familiar": float(familiar[best]),
                "familiar_elsewhere": float(np.delete(familiar, best).max(initial=0)),
                "lead": _log_odds(_SCORE_SCALE * blended, best),
                "network_lead": _log_odds(blended_logits, best),
                "examples": float(np.log(min(members.stop - members.start, _LARGE_CATEGORY))),
            }
            others = _sentence_features(question.sentences, scores[rows], points.vectors[rows][1:], best, foreign)
            found.append(Evidence([self._categories[label] for label in order], foreign, features, others))
        return found


def _probability(weights: Features, features: Features) -> float:
    logit = weights["intercept"] + sum(weights[name] * value for name, value in features.items())
    return float(0.5 + 0.5 * np.tanh(logit / 2))


def _familiar_terms(model: Model) -> sparse.csr_array:
    """A matrix of terms by categories: 0.5 if one example in the category has the term, and nearly 1 if many do."""
    membership = sparse.eye_array(len(model.categories) + 1, len(model.categories), dtype=np.float32, format="csr")
    counts = (model.support.wording.sign().T @ membership[model.labels]).tocsr()
    counts.data /= counts.data + 1
    return counts


def _readings(question: Question) -> list[Question]:
    return [question, *(Question(one.text, one.vector, question.language) for one in question.sentences)]


def _log_odds(logits: Vectors, label: int) -> float:
    return float(np.clip(logits[label] - np.logaddexp.reduce(np.delete(logits, label)), -4, 12))


def _reading_weights(best_scores: Vectors, sentences: Sequence[QuestionSentence]) -> Vectors:
    """A reading counts for more when it fits some category and does not look like filler."""
    substance = np.array([sentence.substance for sentence in sentences])
    merit = best_scores + np.append(_WHOLE_BONUS, _SUBSTANCE_WEIGHT * (substance - substance.max(initial=0)))
    odds = np.exp(_FOCUS * (merit - merit.max()))
    weights: Vectors = odds / odds.sum()
    return weights


def _sentence_features(
    sentences: Sequence[QuestionSentence], scores: Vectors, vectors: Vectors, best: int, foreign: bool
) -> list[Features]:
    if not sentences:
        return []
    whole, scores = scores[0], scores[1:]
    main = int(np.argmax(scores[:, best]))
    others, aside_score = [], _FOREIGN_ASIDE_SCORE if foreign else _ASIDE_SCORE
    for at, sentence in enumerate(sentences):
        rival = float(np.delete(scores[at, :-1], best).max(initial=0))
        aside = sentence.substance < _ASIDE_SUBSTANCE and rival < aside_score
        # A vague subject line is common, so it counts as a second question only if it plainly names another category.
        if at != main and not aside and not (sentence.in_subject and rival < _SUBJECT_SCORE):
            others.append(
                {
                    "substance": min(sentence.substance, 1.0),
                    "asking": float(is_asking(sentence.text)),
                    "both_asking": float(is_asking(sentence.text) and is_asking(sentences[main].text)),
                    "addition": float(is_addition(sentence.text)),
                    "leaning": float(is_follow_up(sentence.text)),
                    "context": float(at < main and not is_asking(sentence.text)),
                    "agreement": float(np.clip(scores[at, best], 0, 0.5)),
                    "rival": rival,
                    "main_score": float(scores[main, best]),
                    "whole_score": float(whole[best]),
                    "whole_rival": float(np.delete(whole[:-1], best).max(initial=0)),
                    "same_subject": 0.0 if foreign else float(vectors[at] @ vectors[main]),
                }
            )
    return others
