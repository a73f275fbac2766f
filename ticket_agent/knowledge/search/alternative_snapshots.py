"""Snapshots of articles other than today's: those of an earlier time, or with proposed changes."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on

from ticket_agent.knowledge.articles import Article, article_of
from ticket_agent.knowledge.search.snapshot import Snapshot, entry_of
from ticket_agent.knowledge.search.vectors import embed, read_vectors
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import SEARCHED, ArticleVersion

# Stands for the version of an article that is only proposed.
PROPOSED = 0


def as_of(database: Database, today: Snapshot, moment: datetime) -> Snapshot:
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
