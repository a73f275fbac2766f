"""Snapshots: the articles held in memory and ready to search, as they are now, as they were, or as proposed."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on

from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.question import Question
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.articles import Article, article_of, read_versions
from ticket_agent.knowledge.search.index import collection_name
from ticket_agent.knowledge.search.lexical import TermIndex, Terms, letter_terms, word_terms
from ticket_agent.knowledge.search.similarity_scale import NO_VECTORS, Scale, kind_of_language, measure_scales
from ticket_agent.knowledge.search.vectors import Embedding, embed, read_vectors, searchable_articles
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import SEARCHED, ArticleVersion

# How many articles are averaged to find the usual passage.
SAMPLE = 500
# The token vectors of a title take about 20 kB.
TITLES_CACHED = 1000
# The version number of an article that a backtest proposes.
PROPOSED = 0


@dataclass(frozen=True)
class SnapshotEntry:
    article: Article
    version: int
    # None after a change of encoder, until maintenance has embedded the article again.
    embedded: Embedding | None
    words: Terms
    title_letters: Terms


class Snapshot:
    """A snapshot never changes, so threads may share it. A "place" is an index into `entries`."""

    def __init__(
        self,
        encoder: Encoder,
        entries: Sequence[SnapshotEntry],
        collection: str | None = None,
        previous: Snapshot | None = None,
    ) -> None:
        self.encoder = encoder
        self.entries = entries
        # The Chroma collection with these articles' vectors. None unless they are the current stored articles.
        self.collection = collection
        self.words = TermIndex([entry.words for entry in entries])
        self.title_letters = TermIndex([entry.title_letters for entry in entries])
        self.title_tokens: Callable[[str], Vectors | None] = (
            previous.title_tokens if previous else lru_cache(TITLES_CACHED)(encoder.encode_tokens)
        )
        self.place_of = {entry.article.id: place for place, entry in enumerate(entries)}
        # Articles with the same title and text share a digest.
        self.places: dict[str, list[int]] = {}
        for place, entry in enumerate(entries):
            self.places.setdefault(entry.article.digest, []).append(place)
        self.digests = frozenset(self.places)
        # Each entry's vectors. Empty until every entry has them, because a search would favour those that do.
        embedded = [entry.embedded.vectors for entry in entries if entry.embedded]
        self.vectors = embedded if len(embedded) == len(entries) else []

    def scale_for(self, question: Question) -> Scale:
        if not self.vectors:
            return NO_VECTORS
        return measure_scales(self.encoder)[kind_of_language(question.text, question.language or self._language)]

    @cached_property
    def _language(self) -> str:
        """The articles' main language, which is assumed for a question that is too short to tell its own."""
        sample = self.entries[:: len(self.entries) // 25 + 1]
        found = Counter(detect_language(f"{one.article.title} {one.article.text[:200]}") or "en" for one in sample)
        return "en" if 3 * found["en"] >= len(sample) else found.most_common(1)[0][0]

    @cached_property
    def usual_passage(self) -> Vectors:
        sample = [rows[1] for rows in self.vectors[:: len(self.vectors) // SAMPLE + 1]]
        return np.asarray(np.mean(sample, axis=0, dtype=np.float32))

    def scan(self, questions: Vectors, count: int) -> list[list[int]]:
        """An exact search without Chroma: the places of the entries with each question's `count` nearest vectors."""
        matrix, owners = self._all_vectors
        return [owners[top_indices(similarities, count)].tolist() for similarities in questions @ matrix.T]

    @cached_property
    def _all_vectors(self) -> tuple[Vectors, NDArray[np.intp]]:
        owners = np.repeat(np.arange(len(self.vectors)), [len(rows) for rows in self.vectors])
        return np.concatenate(self.vectors, dtype=np.float32), owners


def top_indices(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """The indices of the `count` largest values, in no particular order."""
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]


def snapshot_of(encoder: Encoder, articles: Sequence[Article], progress: Progress | None = None) -> Snapshot:
    """A snapshot of articles that are not stored, as evaluation needs."""
    searchable = [article for article in articles if article.status in SEARCHED]
    embedded = {digest: one for batch in embed(encoder, searchable, progress) for digest, one in batch.items()}
    return Snapshot(encoder, [entry_of(article, 1, embedded[article.digest]) for article in searchable])


def load_snapshot(database: Database, encoder: Encoder, previous: Snapshot | None = None) -> Snapshot:
    """The current articles. Reads only those that `previous` lacks, and returns `previous` if nothing changed."""
    with database.transaction() as session:
        collection = collection_name(session, encoder.name)
        if previous and previous.collection != collection:
            previous = None
        held = {(entry.article.id, entry.version): entry for entry in (previous.entries if previous else ())}
        searchable = searchable_articles(session, encoder)
        new = [
            one
            for one in searchable
            if (entry := held.get((one.id, one.version))) is None or (one.passages and not entry.embedded)
        ]
        if previous and not new and len(held) == len(searchable):
            return previous
        versions = read_versions(session, [(one.id, one.version) for one in new])
        embedded = read_vectors(session, encoder, [one.digest for one in new])
    for row in versions:
        held[row.article_id, row.version] = entry_of(article_of(row), row.version, embedded.get(row.digest))
    return Snapshot(encoder, [held[one.id, one.version] for one in searchable], collection, previous)


def entry_of(article: Article, version: int, embedded: Embedding | None) -> SnapshotEntry:
    return SnapshotEntry(
        article,
        version,
        embedded,
        word_terms(f"{article.title} {article.title} {article.text}"),
        letter_terms(article.title),
    )


def snapshot_as_of(database: Database, current: Snapshot, at: datetime) -> Snapshot:
    changed_since = select(ArticleVersion.article_id).where(ArticleVersion.created_at > at)
    then = (
        select(ArticleVersion)
        .ext(distinct_on(ArticleVersion.article_id))
        .where(ArticleVersion.article_id.in_(changed_since), ArticleVersion.created_at <= at)
        .order_by(ArticleVersion.article_id, ArticleVersion.version.desc())
    )
    with database.reading() as session:
        changes: dict[str, tuple[Article, int] | None] = dict.fromkeys(session.scalars(changed_since))
        changes |= {row.article_id: (article_of(row), row.version) for row in session.scalars(then)}
    return _amended(database, current, changes)


def with_proposals(database: Database, current: Snapshot, articles: Sequence[Article]) -> Snapshot:
    return _amended(database, current, {article.id: (article, PROPOSED) for article in articles})


def _amended(database: Database, snapshot: Snapshot, changes: Mapping[str, tuple[Article, int] | None]) -> Snapshot:
    """A copy with articles replaced, added, or removed by None. It is searched by a scan, as Chroma lacks them."""
    if not changes:
        return snapshot
    searchable = [change for change in changes.values() if change and change[0].status in SEARCHED]
    with database.reading() as session:
        vectors = read_vectors(session, snapshot.encoder, [article.digest for article, _ in searchable])
    for batch in embed(snapshot.encoder, [article for article, _ in searchable if article.digest not in vectors], None):
        vectors |= batch
    kept = [entry for entry in snapshot.entries if entry.article.id not in changes]
    added = [entry_of(article, version, vectors[article.digest]) for article, version in searchable]
    return Snapshot(snapshot.encoder, kept + added, previous=snapshot)
