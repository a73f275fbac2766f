"""The articles at one moment, in memory and ready to search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ticket_agent.knowledge.articles import Article, article_of, read_versions
from ticket_agent.knowledge.index import collection_name
from ticket_agent.knowledge.lexical import TermIndex, Terms, words
from ticket_agent.knowledge.models import SEARCHED
from ticket_agent.knowledge.vectors import Embedded, Progress, embed, read_vectors, searched_articles
from ticket_agent.storage.database import Database
from ticket_agent.text.encoder import Encoder


@dataclass(frozen=True)
class Entry:
    article: Article
    version: int
    # None from a change of encoder until upkeep has embedded the article again.
    embedded: Embedded | None
    words: Terms


class Snapshot:
    """Never changes, so threads may share it."""

    def __init__(self, encoder: Encoder, entries: Sequence[Entry], collection: str | None = None) -> None:
        self.entries = entries
        self.collection = collection
        self.complete = all(entry.embedded for entry in entries)
        self.places: dict[str, list[int]] = {}
        for place, entry in enumerate(entries):
            self.places.setdefault(entry.article.digest, []).append(place)
        self.digests = frozenset(self.places)
        self.words = TermIndex([entry.words for entry in entries])
        if entries and self.complete:
            blocks = [entry.embedded.vectors for entry in entries if entry.embedded]
            self.vectors = np.concatenate(blocks, dtype=np.float32)
            self.first_rows = np.cumsum([0, *map(len, blocks)])


def snapshot_of(encoder: Encoder, articles: Sequence[Article], progress: Progress | None = None) -> Snapshot:
    """For articles that are not stored."""
    searched = [article for article in articles if article.status in SEARCHED]
    embedded = {digest: one for batch in embed(encoder, searched, progress) for digest, one in batch.items()}
    return Snapshot(encoder, [_entry(article, 1, embedded[article.digest]) for article in searched])


def load_snapshot(database: Database, encoder: Encoder, previous: Snapshot | None = None) -> Snapshot:
    """Reads only the articles that `previous` lacks, and returns `previous` itself if nothing changed."""
    with database.transaction() as session:
        collection = collection_name(session, encoder)
        if previous and previous.collection != collection:
            previous = None
        held = {(entry.article.id, entry.version): entry for entry in (previous.entries if previous else ())}
        searched = searched_articles(session, encoder)
        new = [
            one
            for one in searched
            if (entry := held.get((one.id, one.version))) is None or (one.passages and not entry.embedded)
        ]
        if previous and not new and len(held) == len(searched):
            return previous
        versions = read_versions(session, [(one.id, one.version) for one in new])
        embedded = read_vectors(session, encoder, [one.digest for one in new])
    for row in versions:
        held[row.article_id, row.version] = _entry(article_of(row), row.version, embedded.get(row.digest))
    return Snapshot(encoder, [held[one.id, one.version] for one in searched], collection)


def _entry(article: Article, version: int, embedded: Embedded | None) -> Entry:
    return Entry(article, version, embedded, words(f"{article.title} {article.title} {article.text}"))
