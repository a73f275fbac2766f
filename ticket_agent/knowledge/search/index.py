"""The copy of the articles' vectors that Chroma searches, and the upkeep that rebuilds it from Postgres.

A record's id is an article's digest and a row of its vectors. So a record never changes, may be added before its
article is committed, and means nothing to a snapshot that lacks that article.
"""

import hashlib
import logging
import math
import time
from collections.abc import Collection, Iterable

import numpy as np
from sqlalchemy import delete, select, text
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.base.text.encoder import Encoder, EncoderUnavailable, Vectors
from ticket_agent.knowledge.articles import article_of, knowledge_revision, read_versions
from ticket_agent.knowledge.search.chroma import Chroma, ChromaError, NoSuchCollection
from ticket_agent.knowledge.search.vectors import Progress, embed, read_vectors, searchable_articles, store_vectors
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.articles import ArticleVectors

log = logging.getLogger(__name__)

# Held by whoever changes articles, vectors or the index.
ARTICLES_LOCK = "knowledge"
# Upkeep gives up the lock after about this long, so that an import or a shutdown need not wait for a whole rebuild.
MAINTENANCE_SECONDS = 5
ARTICLES_A_STEP = 100
# A server that failed is left alone for this long, plus five times what the failure took.
PAUSE_SECONDS = 1


class ChromaIndex:
    """One for a process, shared by its threads. It connects when first used."""

    def __init__(self, settings: Settings) -> None:
        if not settings.chroma_url:
            raise Refusal(f"There is no Chroma server. Start `ticket-agent up`, or set {PREFIX}CHROMA_URL.")
        self._chroma = Chroma(settings.chroma_url)
        # A collection's name and id, and the digests that searches last found it to hold.
        self._verified: tuple[str, str, frozenset[str]] | None = None
        self._paused_until = 0.0
        # The encoder's name, the collection's id and size, and the articles' revision when all were last in step.
        self._settled: tuple[str, str, int, int] | None = None

    def nearest(self, name: str, digests: frozenset[str], vectors: Vectors, count: int) -> list[list[str]] | None:
        """The digests of the `count` records nearest to each vector. None if Chroma is down or lacks a digest."""
        started = time.monotonic()
        if started < self._paused_until:
            return None
        try:
            records = self._chroma.nearest(self._holding(name, digests), vectors, count)
        except ChromaError as error:
            log.warning("Searching without the index: %s", error)
            self._verified = self._settled = None
            self._paused_until = time.monotonic() + PAUSE_SECONDS + 5 * (time.monotonic() - started)
            return None
        return [[record.partition(":")[0] for record in found] for found in records]

    def add(self, database: Database, encoder: Encoder, digests: Collection[str], deadline: float = math.inf) -> bool:
        """Copies these articles' vectors from Postgres. False if the deadline came first."""
        with database.transaction() as session:
            name = collection_name(session, encoder)
        collection, waiting = self._chroma.create(name), list(digests)
        for at in range(0, len(waiting), ARTICLES_A_STEP):
            with database.transaction() as session:
                embedded = read_vectors(session, encoder, waiting[at : at + ARTICLES_A_STEP])
            # Backwards, so that an article whose title has arrived is whole.
            ids = [record for digest, one in embedded.items() for record in _records(digest, len(one.starts))][::-1]
            vectors = np.vstack([one.vectors for one in embedded.values()])[::-1]
            self._chroma.add(collection, ids, np.ascontiguousarray(vectors, np.float32))
            if time.monotonic() > deadline:
                return False
        return True

    def is_settled(self, database: Database, encoder: Encoder) -> bool:
        settled = self._settled
        if settled is None or settled[0] != encoder.name:
            return False
        _, collection, size, settled_at = settled
        with database.transaction() as session:
            if knowledge_revision(session) != settled_at:
                return False
        try:
            return self._chroma.count(collection) == size
        except NoSuchCollection:
            return False

    def mirror(self, database: Database, encoder: Encoder, deadline: float = math.inf) -> None:
        """Makes the collection hold exactly the vectors of the articles that can be found. Needs the WRITING lock."""
        with database.transaction() as session:
            name, now = collection_name(session, encoder), knowledge_revision(session)
            searched = searchable_articles(session, encoder)
        wanted = {record for one in searched if one.passages for record in _records(one.digest, one.passages)}
        collection = self._chroma.create(name)
        held = self._chroma.all_ids(collection)
        self._chroma.delete(collection, sorted(held - wanted))
        lacking = {record.partition(":")[0] for record in wanted - held}
        if self.add(database, encoder, lacking, deadline) and all(one.passages for one in searched):
            self._settled = encoder.name, collection, len(wanted), now
            self._paused_until = 0.0

    def prune(self, database: Database, encoder: Encoder) -> list[str]:
        """Deletes the vectors and collections of every other encoder, and names those encoders.

        Never done unasked: while a change of encoder rolls out, the workers of each would delete the other's.
        """
        with database.exclusively(ARTICLES_LOCK), database.transaction() as session:
            is_other = ArticleVectors.encoder != encoder.name
            others = sorted(session.scalars(select(ArticleVectors.encoder).where(is_other).distinct()))
            try:
                for name in others:
                    self._chroma.drop(_collection_of(session, name))
            except ChromaError as error:
                raise Refusal(f"{error} The vectors are kept. Try again when it is back.") from None
            session.execute(delete(ArticleVectors).where(is_other))
        return others

    def _holding(self, name: str, digests: frozenset[str]) -> str:
        verified = self._verified
        if verified is None or verified[0] != name:
            verified = name, self._chroma.find(name), frozenset()
        _, collection, held = verified
        if held is not digests:
            if not self._chroma.has_all(collection, [f"{digest}:0" for digest in digests - held]):
                raise ChromaError("Chroma lacks some articles.")
            self._verified = name, collection, digests
        return collection


def collection_name(session: Session, encoder: Encoder) -> str:
    return _collection_of(session, encoder.name)


def _collection_of(session: Session, encoder_name: str) -> str:
    # The secret tells installations apart, and the oid a copy of a database from its original.
    oid = session.scalar(text("SELECT oid FROM pg_database WHERE datname = current_database()"))
    owner = f"{installation(session).webhook_secret} {oid} {encoder_name}"
    return f"articles-{hashlib.sha256(owner.encode()).hexdigest()[:24]}"


def maintain_index(database: Database, encoder: Encoder, index: ChromaIndex) -> None:
    """Does a few seconds' work toward every article being embedded and in Chroma. One query and one call if all are."""
    try:
        if index.is_settled(database, encoder):
            return
        with database.exclusively(ARTICLES_LOCK, wait=False) as held:
            if held:
                deadline = time.monotonic() + MAINTENANCE_SECONDS
                if _embed_missing(database, encoder, deadline=deadline):
                    index.mirror(database, encoder, deadline)
    except (ChromaError, EncoderUnavailable) as error:
        log.warning("The search index cannot be brought up to date yet: %s", error)


def complete_index(database: Database, encoder: Encoder, index: ChromaIndex, progress: Progress | None = None) -> bool:
    """All of upkeep's work at once, however long it takes. False if Chroma is down."""
    with database.exclusively(ARTICLES_LOCK):
        _embed_missing(database, encoder, progress)
        try:
            index.mirror(database, encoder)
        except ChromaError:
            return False
    return True


def _embed_missing(
    database: Database, encoder: Encoder, progress: Progress | None = None, deadline: float = math.inf
) -> bool:
    """Embeds the articles that this encoder has not seen. False if the deadline came first. Needs the WRITING lock."""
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


def _records(digest: str, passages: int) -> Iterable[str]:
    return (f"{digest}:{row}" for row in range(passages + 1))
