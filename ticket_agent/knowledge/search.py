"""Finding the articles that answer a question."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ticket_agent.knowledge.hits import Hit, Retrieval
from ticket_agent.knowledge.index import ChromaIndex
from ticket_agent.knowledge.lexical import words
from ticket_agent.knowledge.snapshot import Snapshot
from ticket_agent.text.question import Question

NEAREST = 30
NO_INDEX = "The search index is unavailable or being rebuilt."


@dataclass(frozen=True)
class Query:
    question: Question
    category: str | None = None


def search(snapshot: Snapshot, queries: Sequence[Query], index: ChromaIndex | None) -> list[Retrieval]:
    if not snapshot.entries or not queries:
        return [Retrieval([], []) for _ in queries]
    vectors = np.stack([query.question.vector for query in queries])
    doubt = None if snapshot.complete else NO_INDEX
    if index and snapshot.collection and not doubt:
        doubt = None if index.nearest(snapshot.collection, snapshot.digests, vectors, NEAREST) else NO_INDEX
    found = []
    for query in queries:
        scores = snapshot.words.similarities(words(query.question.text))
        if snapshot.complete:
            dense = np.maximum.reduceat(snapshot.vectors @ query.question.vector, snapshot.first_rows[:-1])
            scores = 0.5 * scores + dense * (0.7 if query.question.text.isascii() else 0.3)
        hits: dict[str, list[Hit]] = {"published": [], "internal": []}
        for place in np.argsort(-scores)[:4]:
            entry = snapshot.entries[place]
            one = entry.article
            if scores[place] > 0.33:
                score = min(float(scores[place]), 1)
                hit = Hit(one.id, entry.version, one.title, one.text, one.text[:450], score, one.language, one.url)
                hits[one.status].append(hit)
        found.append(Retrieval(hits["published"], hits["internal"], doubt))
    return found
