"""Weighing the evidence for each article: which comes first, and whether it answers the question at all.

The weights are rounded from logistic fits on the validation sets of `bench/retrieval.py`. Scores are in log-odds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.text.question import Question
from ticket_agent.base.text.sentences import is_asking
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.search.lexical import TermIndex, Terms, letter_terms, word_terms
from ticket_agent.knowledge.search.similarity_scale import Scale
from ticket_agent.knowledge.search.snapshot import Snapshot, SnapshotEntry, top_indices

# The columns of `_evidence`.
TITLE, PASSAGE, WHOLE, WORDS, LETTERS, OTHERS, SIZE, NOISE, CONSTANT = range(9)
# Their weights in a language that the encoder reads, and in one that it does not.
# fmt: off
RANK_READ =   np.array([3.2, 3.4, 3.2, 3.2, 0.6,  0.0,  0.0,  0.0,  0.0])
RANK_UNREAD = np.array([0.0, 2.0, 1.0, 9.0, 3.8,  0.0,  0.0,  0.0,  0.0])
FIT_READ =    np.array([0.5, 4.4, 0.0, 1.4, 0.0, -3.7, -0.3, -5.0, -2.5])
FIT_UNREAD =  np.array([0.0, 0.0, 0.0, 4.8, 3.3,  0.0, -0.6,  0.0, -1.0])
# fmt: on

# Hints settle a near tie. They add nothing to the fit, so they never make an article answer a question.
SAME_CATEGORY = 1.5
OTHER_LANGUAGE = -3.0
# In "and for Germany?" that word outweighs the earlier question, which still names the other country.
FOLLOW_UP_WEIGHT = 10.0

LEXICAL_CANDIDATES = 8
# A FAQ's titles are questions. Between a few that score this near the best, a comparison token by token decides.
CLOSE_MARGIN = 2.0
CLOSE_CALLS = 4
TOKEN_WEIGHT = 6.0
# A longer question is no rewording of a title.
TOKEN_QUESTION_CHARACTERS = 200
# What a sentence that asks nothing counts for.
STATEMENT = 0.7


@dataclass(frozen=True)
class Query:
    question: Question
    category: str | None = None
    # A reviewer's choice. If given, the hits are those of these that are published, in this order, whatever their fit.
    articles: Sequence[str] = ()


@dataclass(frozen=True)
class Ranked:
    entry: SnapshotEntry
    # Compares with the scores of the same question only.
    score: float
    # From 0 to 1: about how often an article with such evidence is the right one when it comes first.
    fit: float


def rank(snapshot: Snapshot, query: Query, nearest: Sequence[int]) -> list[Ranked]:
    """The entries that are `nearest` by their vectors and those that share the most words, best first."""
    question = query.question
    scale = snapshot.scale_for(question)
    trust = scale.trust
    chosen = [snapshot.place_of[id] for id in query.articles if id in snapshot.place_of]
    mentions = snapshot.words.scores(word_terms(question.follow_up)) if question.follow_up else None
    mentioning = [] if mentions is None else top_indices(mentions, LEXICAL_CANDIDATES).tolist()
    places, evidence = _evidence(snapshot, question, [*nearest, *chosen, *mentioning], scale)
    scores = evidence @ (trust * RANK_READ + (1 - trust) * RANK_UNREAD)
    if mentions is not None:
        scores += FOLLOW_UP_WEIGHT * mentions[places]
    fits = 1 / (1 + np.exp(-evidence @ (trust * FIT_READ + (1 - trust) * FIT_UNREAD)))
    ranked = [
        Ranked(entry := snapshot.entries[place], score + _hints(entry.article, query), fit)
        for place, score, fit in zip(places, scores.tolist(), fits.tolist(), strict=True)
    ]
    ranked.sort(key=lambda one: -one.score)
    return _settle_close_call(snapshot, question, ranked, trust * TOKEN_WEIGHT / scale.title_span)


def best_passage(snapshot: Snapshot, entry: SnapshotEntry, question: Question) -> str:
    text = entry.article.text
    if entry.embedded is None or len(entry.embedded.starts) == 1:
        return text
    starts = entry.embedded.starts
    passages = [text[start:end].strip() for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
    if snapshot.scale_for(question).trust >= 0.5:
        scores = entry.embedded.vectors[1:].astype(np.float32) @ question.vector
    else:
        scores = TermIndex([word_terms(passage) for passage in passages]).scores(word_terms(question.text))
    return passages[int(scores.argmax())]


def _evidence(
    snapshot: Snapshot, question: Question, nearest: Sequence[int], scale: Scale
) -> tuple[list[int], NDArray[np.float64]]:
    """The candidates, and a row for each. Similarities are on a scale where 0 is unrelated and 1 a usual answer."""
    by_words, by_letters = (
        _shared(snapshot.words, word_terms, question),
        _shared(snapshot.title_letters, letter_terms, question),
    )
    places = sorted({*nearest, *top_indices(2 * by_words + by_letters, LEXICAL_CANDIDATES).tolist()})
    evidence = np.zeros((len(places), len(RANK_READ)))
    evidence[:, WORDS], evidence[:, LETTERS], evidence[:, CONSTANT] = by_words[places], by_letters[places], 1
    # The more articles, the better the best chance match. Bounded by the sizes that the weights were fitted on.
    size = len(snapshot.entries)
    evidence[:, SIZE], evidence[:, NOISE] = math.log(min(max(size, 5), 200)), scale.noise
    if snapshot.vectors:
        blocks = [snapshot.vectors[place] for place in places]
        passages = np.array([len(rows) - 1 for rows in blocks])
        titles = (passages + 1).cumsum() - passages - 1
        similarities = np.concatenate(blocks).astype(np.float32) @ question.vector
        evidence[:, TITLE] = (similarities[titles] - scale.title_floor) / scale.title_span
        similarities = (similarities - scale.passage_floor) / scale.passage_span
        similarities[titles] = 0
        evidence[:, PASSAGE] = np.maximum.reduceat(similarities, titles)
        evidence[:, WHOLE] = np.add.reduceat(similarities, titles) / passages
        # In a base about one subject, every article is somewhat near any question on it.
        usual = (snapshot.usual_passage @ question.vector - scale.passage_floor) / scale.passage_span
        evidence[:, OTHERS] = (usual * size - evidence[:, WHOLE]) / (size + 1)
    return places, evidence


def _shared(index: TermIndex, terms: Callable[[str], Terms], question: Question) -> NDArray[np.float64]:
    whole = index.scores(terms(question.text))
    sentences = [sentence.text for sentence in question.sentences if sentence.text in question.text]
    if len(sentences) < 2:
        return whole
    # Terms scattered over a long message add up by chance. The sentence that asks is the better witness.
    each = [index.scores(terms(text)) * (1 if is_asking(text) else STATEMENT) for text in sentences]
    return np.asarray((whole + 2 * np.max(each, axis=0)) / 3)


def _hints(article: Article, query: Query) -> float:
    labels = ((article.category or "").casefold(), (article.section or "").casefold())
    same_category = query.category is not None and query.category.casefold() in labels
    # Most bases state no language, and an article that states none is not at a disadvantage.
    asked, written = query.question.language, (article.language or "").partition("-")[0]
    other_language = bool(asked and written) and asked != written
    return SAME_CATEGORY * same_category + OTHER_LANGUAGE * other_language


def _settle_close_call(snapshot: Snapshot, question: Question, ranked: list[Ranked], weight: float) -> list[Ranked]:
    close = [one for one in ranked[:CLOSE_CALLS] if one.score > ranked[0].score - CLOSE_MARGIN]
    titled_as_question = any(mark in one.entry.article.title for one in close for mark in "?？")
    if len(close) < 2 or not weight or not titled_as_question or len(question.text) > TOKEN_QUESTION_CHARACTERS:
        return ranked
    asked = snapshot.encoder.encode_tokens(question.text)
    if asked is None:
        return ranked
    # How well each token of the question is met by some token of the title.
    titles = [snapshot.title_tokens(one.entry.article.title) for one in close]
    met = [0.0 if title is None else float((asked @ title.T).max(axis=1).mean()) for title in titles]
    close = [replace(one, score=one.score + weight * (share - min(met))) for one, share in zip(close, met, strict=True)]
    return sorted(close, key=lambda one: -one.score) + ranked[len(close) :]
