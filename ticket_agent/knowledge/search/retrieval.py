"""A search: find candidate articles, rank them, and decide which of them answer the question.

Scores are in log-odds. The weights are rounded from logistic regressions on the validation sets of
`bench/retrieval.py`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.text.question import Question
from ticket_agent.base.text.sentences import is_asking
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.search.hits import Hit, Retrieval
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.lexical import TermIndex, Terms, is_mentioned, letter_terms, word_terms
from ticket_agent.knowledge.search.similarity_scale import Scale
from ticket_agent.knowledge.search.snapshot import Snapshot, SnapshotEntry, top_indices

NEAREST_VECTORS = 24
MOST_HITS = 4
# An article that scores this far below the best is left out, because it would only distract the chat model.
FAR_BEHIND = 6.0
# An article with less than MIN_FIT is not a hit. With less than GOOD_FIT, a reply drafted from it is reviewed.
MIN_FIT, GOOD_FIT = 0.35, 0.65
# An article within this margin of the best score is at least a quarter as likely, which makes the match ambiguous.
AMBIGUOUS_MARGIN = 1.4

# The columns of the matrix that `_features` returns.
TITLE, PASSAGE, WHOLE, WORDS, LETTERS, OTHERS, SIZE, NOISE, CONSTANT = range(9)
# Weights for the score and for the fit, in a language that the encoder can read and in one that it cannot.
# fmt: off
RANK_READ =   np.array([3.2, 3.4, 3.2, 3.2, 0.6,  0.0,  0.0,  0.0,  0.0])
RANK_UNREAD = np.array([0.0, 2.0, 1.0, 9.0, 3.8,  0.0,  0.0,  0.0,  0.0])
FIT_READ =    np.array([0.5, 4.4, 0.0, 1.4, 0.0, -3.7, -0.3, -5.0, -2.5])
FIT_UNREAD =  np.array([0.0, 0.0, 0.0, 4.8, 3.3,  0.0, -0.6,  0.0, -1.0])
# fmt: on

# Category and language break near ties. They leave the fit alone, so they never turn a poor match into an answer.
SAME_CATEGORY = 1.5
OTHER_LANGUAGE = -3.0
# In "and for Germany?", the new word must outweigh the earlier question, which names another country.
FOLLOW_UP_WEIGHT = 10.0

LEXICAL_CANDIDATES = 8
# The titles in a FAQ are questions. A few that score within this margin of the best are compared token by token.
CLOSE_MARGIN = 2.0
CLOSE_CALLS = 4
TOKEN_WEIGHT = 6.0
# A question longer than this is unlikely to be a rewording of a title, so it is not compared by token.
TOKEN_QUESTION_CHARACTERS = 200
# The weight of a sentence that asks nothing, where one that asks has 1.
STATEMENT_WEIGHT = 0.7


def search(snapshot: Snapshot, queries: Sequence[Query], index: ChromaIndex | None) -> list[Retrieval]:
    """Asks Chroma once for all the queries. If the index is absent, down or behind, scans the snapshot instead."""
    rankings, degraded = rank_candidates(snapshot, queries, index)
    return [
        select_hits(snapshot, ranked, query, degraded=degraded) for ranked, query in zip(rankings, queries, strict=True)
    ]


def rank_candidates(
    snapshot: Snapshot, queries: Sequence[Query], index: ChromaIndex | None
) -> tuple[list[list[Ranked]], bool]:
    """Each query's candidates, best first however badly they fit, and whether the index was unusable."""
    if not snapshot.entries or not queries:
        return [[] for _ in queries], False
    if not snapshot.vectors:
        return [rank(snapshot, query, []) for query in queries], True
    vectors = np.stack([query.question.vector for query in queries])
    found, degraded = None, False
    if index and snapshot.collection:
        found = index.nearest(snapshot.collection, snapshot.digests, vectors, NEAREST_VECTORS)
        degraded = found is None
    if found is None:
        nearest = snapshot.scan(vectors, NEAREST_VECTORS)
    else:
        nearest = [[place for digest in digests for place in snapshot.places.get(digest, ())] for digests in found]
    return [rank(snapshot, query, places) for query, places in zip(queries, nearest, strict=True)], degraded


def select_hits(snapshot: Snapshot, ranked: Sequence[Ranked], query: Query, *, degraded: bool = False) -> Retrieval:
    published = [one for one in ranked if one.entry.article.status == "published"]
    internal = [one for one in ranked if one.entry.article.status == "internal"]
    question = query.question
    if query.articles:
        by_id = {one.entry.article.id: one for one in published}
        chosen = [_hit(snapshot, by_id[id], question) for id in dict.fromkeys(query.articles) if id in by_id]
        return Retrieval(chosen, _hits(snapshot, internal, question))
    # If the best article does not fit, a lower-ranked one that barely fits is not an answer either.
    hits = _hits(snapshot, published, question) if published and published[0].fit >= MIN_FIT else []
    doubt = Why.NO_INDEX() if degraded else _doubt(published, question) if hits else None
    return Retrieval(hits, _hits(snapshot, internal, question), doubt)


def _doubt(published: Sequence[Ranked], question: Question) -> Reason | None:
    best = published[0]
    if best.fit < GOOD_FIT:
        return Why.WEAK_MATCH()
    if question.follow_up and not is_mentioned(question.follow_up, best.entry.words):
        return Why.FOLLOW_UP_NOT_COVERED()
    rivals = (one.entry.article for one in published[1:] if one.score > best.score - AMBIGUOUS_MARGIN)
    return Why.AMBIGUOUS_MATCH() if any(rival.text != best.entry.article.text for rival in rivals) else None


def _hits(snapshot: Snapshot, ranked: Sequence[Ranked], question: Question) -> list[Hit]:
    least = ranked[0].score - FAR_BEHIND if ranked else 0
    return [_hit(snapshot, one, question) for one in ranked[:MOST_HITS] if one.fit >= MIN_FIT and one.score > least]


def _hit(snapshot: Snapshot, ranked: Ranked, question: Question) -> Hit:
    article = ranked.entry.article
    return Hit(
        article=article.id,
        version=ranked.entry.version,
        title=article.title,
        text=article.text,
        passage=best_passage(snapshot, ranked.entry, question),
        fit=ranked.fit,
        language=article.language,
        url=article.url,
    )


@dataclass(frozen=True)
class Query:
    question: Question
    category: str | None = None
    # Article ids that a reviewer chose. If given, the published ones are the hits, in this order, whatever their fit.
    articles: Sequence[str] = ()


@dataclass(frozen=True)
class Ranked:
    entry: SnapshotEntry
    # Orders the articles for one question. Scores for different questions are not comparable.
    score: float
    # The estimated probability that the article is the right one, if it ranks first.
    fit: float


def rank(snapshot: Snapshot, query: Query, nearest: Sequence[int]) -> list[Ranked]:
    """Ranks the entries that are `nearest` by vector, together with those that share the most words. Best first."""
    question = query.question
    scale = snapshot.scale_for(question)
    reliability = scale.reliability
    chosen = [snapshot.place_of[id] for id in query.articles if id in snapshot.place_of]
    mentions = snapshot.words.scores(word_terms(question.follow_up)) if question.follow_up else None
    mentioning = [] if mentions is None else top_indices(mentions, LEXICAL_CANDIDATES).tolist()
    places, features = _features(snapshot, question, [*nearest, *chosen, *mentioning], scale)
    scores = features @ (reliability * RANK_READ + (1 - reliability) * RANK_UNREAD)
    if mentions is not None:
        scores += FOLLOW_UP_WEIGHT * mentions[places]
    fits = 1 / (1 + np.exp(-features @ (reliability * FIT_READ + (1 - reliability) * FIT_UNREAD)))
    ranked = [
        Ranked(entry := snapshot.entries[place], score + _tie_breakers(entry.article, query), fit)
        for place, score, fit in zip(places, scores.tolist(), fits.tolist(), strict=True)
    ]
    ranked.sort(key=lambda one: -one.score)
    return _rerank_close_call(snapshot, question, ranked, reliability * TOKEN_WEIGHT / scale.title_span)


def best_passage(snapshot: Snapshot, entry: SnapshotEntry, question: Question) -> str:
    text = entry.article.text
    if entry.embedded is None or len(entry.embedded.starts) == 1:
        return text
    starts = entry.embedded.starts
    passages = [text[start:end].strip() for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
    if snapshot.scale_for(question).reliability >= 0.5:
        scores = entry.embedded.vectors[1:].astype(np.float32) @ question.vector
    else:
        scores = TermIndex([word_terms(passage) for passage in passages]).scores(word_terms(question.text))
    return passages[int(scores.argmax())]


def _features(
    snapshot: Snapshot, question: Question, nearest: Sequence[int], scale: Scale
) -> tuple[list[int], NDArray[np.float64]]:
    """The candidates' places and a row of features for each. A similarity of 0 is unrelated, and 1 a usual answer."""
    by_words = _lexical_scores(snapshot.words, word_terms, question)
    by_letters = _lexical_scores(snapshot.title_letters, letter_terms, question)
    places = sorted({*nearest, *top_indices(2 * by_words + by_letters, LEXICAL_CANDIDATES).tolist()})
    features = np.zeros((len(places), len(RANK_READ)))
    features[:, WORDS], features[:, LETTERS], features[:, CONSTANT] = by_words[places], by_letters[places], 1
    # More articles give a better chance match. The size is clamped to the range on which the weights were fitted.
    size = len(snapshot.entries)
    features[:, SIZE], features[:, NOISE] = math.log(min(max(size, 5), 200)), scale.noise
    if snapshot.vectors:
        blocks = [snapshot.vectors[place] for place in places]
        passages = np.array([len(rows) - 1 for rows in blocks])
        titles = (passages + 1).cumsum() - passages - 1
        similarities = np.concatenate(blocks).astype(np.float32) @ question.vector
        features[:, TITLE] = (similarities[titles] - scale.title_floor) / scale.title_span
        similarities = (similarities - scale.passage_floor) / scale.passage_span
        similarities[titles] = 0
        features[:, PASSAGE] = np.maximum.reduceat(similarities, titles)
        features[:, WHOLE] = np.add.reduceat(similarities, titles) / passages
        # If all articles share a subject, each is somewhat near any question on it. OTHERS discounts that.
        usual = (snapshot.usual_passage @ question.vector - scale.passage_floor) / scale.passage_span
        features[:, OTHERS] = (usual * size - features[:, WHOLE]) / (size + 1)
    return places, features


def _lexical_scores(index: TermIndex, terms: Callable[[str], Terms], question: Question) -> NDArray[np.float64]:
    whole = index.scores(terms(question.text))
    sentences = [sentence.text for sentence in question.sentences if sentence.text in question.text]
    if len(sentences) < 2:
        return whole
    # Terms scattered over a long message add up by chance, so the best single sentence counts for more.
    each = [index.scores(terms(text)) * (1 if is_asking(text) else STATEMENT_WEIGHT) for text in sentences]
    return np.asarray((whole + 2 * np.max(each, axis=0)) / 3)


def _tie_breakers(article: Article, query: Query) -> float:
    labels = ((article.category or "").casefold(), (article.section or "").casefold())
    same_category = query.category is not None and query.category.casefold() in labels
    # Most articles state no language, and they are not penalised for that.
    asked, written = query.question.language, (article.language or "").partition("-")[0]
    other_language = bool(asked and written) and asked != written
    return SAME_CATEGORY * same_category + OTHER_LANGUAGE * other_language


def _rerank_close_call(snapshot: Snapshot, question: Question, ranked: list[Ranked], weight: float) -> list[Ranked]:
    close = [one for one in ranked[:CLOSE_CALLS] if one.score > ranked[0].score - CLOSE_MARGIN]
    titled_as_question = any(mark in one.entry.article.title for one in close for mark in "?？")
    if len(close) < 2 or not weight or not titled_as_question or len(question.text) > TOKEN_QUESTION_CHARACTERS:
        return ranked
    asked = snapshot.encoder.encode_tokens(question.text)
    if asked is None:
        return ranked
    # For each title, the mean similarity of the question's tokens to their nearest token in the title.
    titles = [snapshot.title_tokens(one.entry.article.title) for one in close]
    matches = [0.0 if title is None else float((asked @ title.T).max(axis=1).mean()) for title in titles]
    bonuses = [weight * (match - min(matches)) for match in matches]
    close = [replace(one, score=one.score + bonus) for one, bonus in zip(close, bonuses, strict=True)]
    return sorted(close, key=lambda one: -one.score) + ranked[len(close) :]
