"""Chroma's copy of the articles' vectors, and the maintenance that rebuilds it from Postgres.

A record's id is `digest:row`, where row 0 is the article's title and the other rows are its passages. So a record never
changes and can be added before its article is committed. A snapshot ignores records of articles that it lacks.
"""

import hashlib
import logging
import math
import time
from collections.abc import Collection, Iterable
from itertools import batched

import numpy as np
from sqlalchemy import delete, select, text
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.base.text.encoder import Encoder, EncoderUnavailable, Vectors
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.articles import article_of, knowledge_revision, read_versions
from ticket_agent.knowledge.search.chroma import Chroma, ChromaError, NoSuchCollection
from ticket_agent.knowledge.search.vectors import embed, read_vectors, searchable_articles, store_vectors
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.articles import ArticleVectors

log = logging.getLogger(__name__)

# The advisory lock that is held while articles, their vectors or the index are changed.
ARTICLES_LOCK = "knowledge"
# Maintenance releases the lock after about this long, so that an import or a shutdown need not wait for a rebuild.
MAINTENANCE_SECONDS = 5
ARTICLES_PER_STEP = 100
# After a failure, searches skip Chroma for this long, plus five times as long as the failed call took.
PAUSE_SECONDS = 1


class ChromaIndex:
    """Each process has one index, shared by its threads. It connects when first used."""

    def __init__(self, settings: Settings) -> None:
        if not settings.chroma_url:
            raise Refusal(f"There is no Chroma server. Start `ticket-agent up`, or set {PREFIX}CHROMA_URL.")
        self._chroma = Chroma(settings.chroma_url)
        # A collection's name and id, and the digests that searches last found it to hold.
        self._verified: tuple[str, str, frozenset[str]] | None = None
        self._paused_until = 0.0
        # The encoder's name, the collection's id and size, and the `knowledge_revision` at the last complete sync.
        self._synced: tuple[str, str, int, int] | None = None

    def nearest(self, name: str, digests: frozenset[str], vectors: Vectors, count: int) -> list[list[str]] | None:
        """The digests of the `count` records nearest to each vector. None if Chroma is down or lacks a digest."""
        started = time.monotonic()
        if started < self._paused_until:
            return None
        try:
            records = self._chroma.nearest(self._verified_collection(name, digests), vectors, count)
        except ChromaError as error:
            log.warning("Searching without the index: %s", error)
            self._verified = self._synced = None
            self._paused_until = time.monotonic() + PAUSE_SECONDS + 5 * (time.monotonic() - started)
            return None
        return [[record.partition(":")[0] for record in found] for found in records]

    def add(self, database: Database, encoder: Encoder, digests: Collection[str], deadline: float = math.inf) -> bool:
        """Copies these articles' vectors from Postgres to Chroma. Returns False if the deadline came first."""
        with database.transaction() as session:
            name = collection_name(session, encoder.name)
        collection = self._chroma.create(name)
        for batch in batched(digests, ARTICLES_PER_STEP, strict=False):
            with database.transaction() as session:
                embedded = read_vectors(session, encoder, batch)
            # Add the records in reverse. The title then arrives last, so its presence shows that the article is whole.
            ids = [record for digest, one in embedded.items() for record in _record_ids(digest, len(one.starts))][::-1]
            vectors = np.vstack([one.vectors for one in embedded.values()])[::-1]
            self._chroma.add(collection, ids, np.ascontiguousarray(vectors, np.float32))
            if time.monotonic() > deadline:
                return False
        return True

    def is_in_sync(self, database: Database, encoder: Encoder) -> bool:
        if (synced := self._synced) is None or synced[0] != encoder.name:
            return False
        _, collection, size, revision = synced
        with database.transaction() as session:
            if knowledge_revision(session) != revision:
                return False
        try:
            return self._chroma.count(collection) == size
        except NoSuchCollection:
            return False

    def sync(self, database: Database, encoder: Encoder, deadline: float = math.inf) -> None:
        """Makes the collection hold exactly the vectors of the searchable articles. The caller holds ARTICLES_LOCK."""
        with database.transaction() as session:
            name, revision = collection_name(session, encoder.name), knowledge_revision(session)
            searchable = searchable_articles(session, encoder)
        wanted = {record for one in searchable if one.passages for record in _record_ids(one.digest, one.passages)}
        collection = self._chroma.create(name)
        held = self._chroma.all_ids(collection)
        self._chroma.delete(collection, sorted(held - wanted))
        lacking = {record.partition(":")[0] for record in wanted - held}
        if self.add(database, encoder, lacking, deadline) and all(one.passages for one in searchable):
            self._synced = encoder.name, collection, len(wanted), revision
            self._paused_until = 0.0

    def prune(self, database: Database, encoder: Encoder) -> list[str]:
        """Deletes the vectors and collections of every other encoder, and returns those encoders' names.

        This never runs automatically: while a new encoder is rolled out, old and new workers would delete each other's
        vectors.
        """
        with database.exclusively(ARTICLES_LOCK), database.transaction() as session:
            is_other = ArticleVectors.encoder != encoder.name
            others = sorted(session.scalars(select(ArticleVectors.encoder).where(is_other).distinct()))
            try:
                for name in others:
                    self._chroma.drop(collection_name(session, name))
            except ChromaError as error:
                raise Refusal(f"{error} The vectors are kept. Try again when it is back.") from None
            session.execute(delete(ArticleVectors).where(is_other))
        return others

    def _verified_collection(self, name: str, digests: frozenset[str]) -> str:
        """The collection's id. Raises `ChromaError` if it lacks an article. Only new digests are checked."""
        verified = self._verified
        if verified is None or verified[0] != name:
            verified = name, self._chroma.find(name), frozenset()
        _, collection, held = verified
        if held is not digests:
            if not self._chroma.has_all(collection, [f"{digest}:0" for digest in digests - held]):
                raise ChromaError("Chroma lacks some articles.")
            self._verified = name, collection, digests
        return collection


def collection_name(session: Session, encoder_name: str) -> str:
    # The secret tells installations apart, and the oid tells a copy of a database from its original.
    oid = session.scalar(text("SELECT oid FROM pg_database WHERE datname = current_database()"))
    owner = f"{installation(session).webhook_secret} {oid} {encoder_name}"
    return f"articles-{hashlib.sha256(owner.encode()).hexdigest()[:24]}"


def maintain_index(database: Database, encoder: Encoder, index: ChromaIndex) -> None:
    """Spends a few seconds embedding and indexing articles. If none needs it, this costs one query and one call."""
    try:
        if index.is_in_sync(database, encoder):
            return
        with database.exclusively(ARTICLES_LOCK, wait=False) as held:
            if held:
                deadline = time.monotonic() + MAINTENANCE_SECONDS
                if _embed_missing(database, encoder, deadline=deadline):
                    index.sync(database, encoder, deadline)
    except (ChromaError, EncoderUnavailable) as error:
        log.warning("The search index cannot be brought up to date yet: %s", error)


def complete_index(database: Database, encoder: Encoder, index: ChromaIndex, progress: Progress | None = None) -> bool:
    """Embeds and indexes every article, however long that takes. Returns False if Chroma is down."""
    with database.exclusively(ARTICLES_LOCK):
        _embed_missing(database, encoder, progress)
        try:
            index.sync(database, encoder)
        except ChromaError:
            return False
    return True


def _embed_missing(
    database: Database, encoder: Encoder, progress: Progress | None = None, deadline: float = math.inf
) -> bool:
    """Embeds the articles that lack vectors. False if the deadline came first. The caller holds ARTICLES_LOCK."""
    with database.transaction() as session:
        missing = {
            one.digest: (one.id, one.version) for one in searchable_articles(session, encoder) if not one.passages
        }
        articles = [article_of(version) for version in read_versions(session, list(missing.values()))]
    left = len(articles)
    for embedded in embed(encoder, articles, progress):
        left -= len(embedded)
        with database.transaction() as session:
            store_vectors(session, encoder, embedded)
            if not left:
                announce_change(session)
        if left and time.monotonic() > deadline:
            return False
    return True


def _record_ids(digest: str, passages: int) -> Iterable[str]:
    return (f"{digest}:{row}" for row in range(passages + 1))
