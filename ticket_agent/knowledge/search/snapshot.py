"""The articles at one moment, in memory and ready to search."""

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
from ticket_agent.knowledge.articles import Article, article_of, read_versions
from ticket_agent.knowledge.search.index import collection_name
from ticket_agent.knowledge.search.lexical import TermIndex, Terms, letter_terms, word_terms
from ticket_agent.knowledge.search.similarity_scale import NO_VECTORS, Scale, kind_of_language, measure_scales
from ticket_agent.knowledge.search.vectors import Embedding, Progress, embed, read_vectors, searchable_articles
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import SEARCHED, ArticleVersion

# Enough articles to know what the usual one is about.
SAMPLE = 500
# The token vectors of a title take about 20 kB.
TITLES_REMEMBERED = 1000


@dataclass(frozen=True)
class SnapshotEntry:
    article: Article
    version: int
    # None from a change of encoder until upkeep has embedded the article again.
    embedded: Embedding | None
    word_terms: Terms
    title_letters: Terms


class Snapshot:
    """Never changes, so threads may share it."""

    def __init__(
        self,
        encoder: Encoder,
        entries: Sequence[SnapshotEntry],
        collection: str | None = None,
        previous: Snapshot | None = None,
    ) -> None:
        self.encoder = encoder
        self.entries = entries
        # Where Chroma keeps these articles' vectors, if they are stored ones.
        self.collection = collection
        self.words = TermIndex([entry.words for entry in entries])
        self.title_letters = TermIndex([entry.title_letters for entry in entries])
        self.title_tokens: Callable[[str], Vectors | None] = (
            previous.title_tokens if previous else lru_cache(TITLES_REMEMBERED)(encoder.encode_tokens)
        )
        self.place_of = {entry.article.id: place for place, entry in enumerate(entries)}
        # Articles with the same title and text share a digest.
        self.places: dict[str, list[int]] = {}
        for place, entry in enumerate(entries):
            self.places.setdefault(entry.article.digest, []).append(place)
        self.digests = frozenset(self.places)
        # Each entry's vectors. Empty until all have some, because half an index would favour its own half.
        embedded = [entry.embedded.vectors for entry in entries if entry.embedded]
        self.vectors = embedded if len(embedded) == len(entries) else []

    def scale_for(self, question: Question) -> Scale:
        if not self.vectors:
            return NO_VECTORS
        return measure_scales(self.encoder)[kind_of_language(question.text, question.language or self._language)]

    @cached_property
    def _language(self) -> str:
        """Stands in for that of a question too short to tell."""
        sample = self.entries[:: len(self.entries) // 25 + 1]
        found = Counter(detect_language(f"{one.article.title} {one.article.text[:200]}") or "en" for one in sample)
        return "en" if 3 * found["en"] >= len(sample) else found.most_common(1)[0][0]

    @cached_property
    def usual_passage(self) -> Vectors:
        sample = [rows[1] for rows in self.vectors[:: len(self.vectors) // SAMPLE + 1]]
        return np.asarray(np.mean(sample, axis=0, dtype=np.float32))

    def scan(self, questions: Vectors, count: int) -> list[list[int]]:
        """What Chroma answers, but exact: the entries that own the `count` vectors nearest to each question."""
        matrix, owners = self._all_vectors
        return [owners[top_indices(similarities, count)].tolist() for similarities in questions @ matrix.T]

    @cached_property
    def _all_vectors(self) -> tuple[Vectors, NDArray[np.intp]]:
        owners = np.repeat(np.arange(len(self.vectors)), [len(rows) for rows in self.vectors])
        return np.concatenate(self.vectors, dtype=np.float32), owners


def top_indices(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Their places, in no order."""
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]


def snapshot_of(encoder: Encoder, articles: Sequence[Article], progress: Progress | None = None) -> Snapshot:
    """For articles that are not stored."""
    searched = [article for article in articles if article.status in SEARCHED]
    embedded = {digest: one for batch in embed(encoder, searched, progress) for digest, one in batch.items()}
    return Snapshot(encoder, [entry_of(article, 1, embedded[article.digest]) for article in searched])


def load_snapshot(database: Database, encoder: Encoder, previous: Snapshot | None = None) -> Snapshot:
    """Reads only the articles that `previous` lacks, and returns `previous` itself if nothing changed."""
    with database.transaction() as session:
        collection = collection_name(session, encoder)
        if previous and previous.collection != collection:
            previous = None
        held = {(entry.article.id, entry.version): entry for entry in (previous.entries if previous else ())}
        searched = searchable_articles(session, encoder)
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
        held[row.article_id, row.version] = entry_of(article_of(row), row.version, embedded.get(row.digest))
    return Snapshot(encoder, [held[one.id, one.version] for one in searched], collection, previous)


def entry_of(article: Article, version: int, embedded: Embedding | None) -> SnapshotEntry:
    return SnapshotEntry(
        article,
        version,
        embedded,
        word_terms(f"{article.title} {article.title} {article.text}"),
        letter_terms(article.title),
    )


# Stands for the version of an article that is only proposed.
PROPOSED = 0


def snapshot_as_of(database: Database, today: Snapshot, moment: datetime) -> Snapshot:
    changed_since = select(ArticleVersion.article_id).where(ArticleVersion.created_at > moment)
    then = (
        select(ArticleVersion)
        .ext(distinct_on(ArticleVersion.article_id))
        .where(ArticleVersion.article_id.in_(changed_since), ArticleVersion.created_at <= moment)
        .order_by(ArticleVersion.article_id, ArticleVersion.version.desc())
    )
    with database.reading() as session:
        changes: dict[str, tuple[Article, int] | None] = dict.fromkeys(session.scalars(changed_since))
        changes |= {row.article_id: (article_of(row), row.version) for row in session.scalars(then)}
    return _amended(database, today, changes)


def with_proposals(database: Database, today: Snapshot, articles: Sequence[Article]) -> Snapshot:
    return _amended(database, today, {article.id: (article, PROPOSED) for article in articles})


def _amended(database: Database, snapshot: Snapshot, changes: Mapping[str, tuple[Article, int] | None]) -> Snapshot:
    """Chroma holds only today's articles, so search the result without an index."""
    if not changes:
        return snapshot
    searched = [change for change in changes.values() if change and change[0].status in SEARCHED]
    with database.reading() as session:
        vectors = read_vectors(session, snapshot.encoder, [article.digest for article, _ in searched])
    for batch in embed(snapshot.encoder, [article for article, _ in searched if article.digest not in vectors], None):
        vectors |= batch
    kept = [entry for entry in snapshot.entries if entry.article.id not in changes]
    added = [entry_of(article, version, vectors[article.digest]) for article, version in searched]
    return Snapshot(snapshot.encoder, kept + added, previous=snapshot)
