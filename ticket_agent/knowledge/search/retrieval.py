"""The entry point of a search: find candidates, rank them, and decide which of them answer the question."""

from collections.abc import Sequence

import numpy as np

from ticket_agent.base.reasons import Reason, Why
from ticket_agent.base.text.question import Question
from ticket_agent.knowledge.search.hits import Hit, Retrieval
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.lexical import is_mentioned
from ticket_agent.knowledge.search.ranking import Query, Ranked, best_passage, rank
from ticket_agent.knowledge.search.snapshot import Snapshot

__all__ = ["GOOD_FIT", "Query", "rank_candidates", "search", "select_hits"]

NEAREST_VECTORS = 24
MOST_HITS = 4
# An article that scores this far below the best is left out, because it would only distract the chat model.
FAR_BEHIND = 6.0
# An article with less than MIN_FIT is not a hit. With less than GOOD_FIT, a reply drafted from it is reviewed.
MIN_FIT, GOOD_FIT = 0.35, 0.65
# An article within this margin of the best score is at least a quarter as likely, which makes the match ambiguous.
AMBIGUOUS_MARGIN = 1.4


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
        score=ranked.fit,
        language=article.language,
        url=article.url,
    )
