"""Changing articles: adding versions, storing their vectors, and writing the audit log."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, NotFound
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.articles import CONTENT_FIELDS, Article, article_of, current_articles
from ticket_agent.knowledge.search.chroma import ChromaError
from ticket_agent.knowledge.search.index import ARTICLES_LOCK, ChromaIndex
from ticket_agent.knowledge.search.vectors import embed, store_vectors, stored_digests
from ticket_agent.storage import audit
from ticket_agent.storage.bulk import among
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.articles import SEARCHED, ArticleHead, ArticleVersion

# The audit log gets one event for each change up to this many, and one event in all for a larger import.
CHANGES_LOGGED = 20


@dataclass(frozen=True)
class Change:
    article: Article
    # The number that the new version gets.
    version: int
    before: Article | None

    @property
    def fields(self) -> list[str]:
        return [name for name in CONTENT_FIELDS if getattr(self.article, name) != getattr(self.before, name, None)]


def save_articles(
    database: Database,
    encoder: Encoder,
    index: ChromaIndex,
    articles: Sequence[Article],
    *,
    expected: Mapping[str, int] | None = None,
) -> list[Change]:
    """Adds a version of each article that differs from its current version, all in one transaction.

    `expected` gives, by id, the version that an edit was based on, or 0 for a new article. A change of status is
    recorded as chosen by staff, so later imports keep it. `maintain_index` later removes the old vectors from Chroma,
    and adds the new ones if Chroma was down.
    """
    embed_articles(database, encoder, articles)
    with database.exclusively(ARTICLES_LOCK):
        with database.transaction() as session:
            changes = changes_to(current_articles(session, [article.id for article in articles]), articles)
        if expected and any(change.version != expected[change.article.id] + 1 for change in changes):
            raise Conflict("Someone changed this article at the same moment, so nothing was saved. Save again.")
        index_changes(database, encoder, index, changes)
        with database.transaction() as session:
            add_versions(session, changes)
            chosen = [one.article.id for one in changes if "status" in one.fields and one.article.status != "withdrawn"]
            session.execute(update(ArticleHead).where(among(ArticleHead.id, chosen)).values(status_by_staff=True))
    return changes


def changes_to(stored: dict[str, ArticleVersion], articles: Iterable[Article]) -> list[Change]:
    changes = []
    for article in articles:
        current = stored.get(article.id)
        before = article_of(current) if current else None
        if article != before:
            changes.append(Change(article, current.version + 1 if current else 1, before))
    return changes


def add_versions(session: Session, changes: Sequence[Change]) -> None:
    if not changes:
        return
    heads = insert(ArticleHead)
    session.execute(
        heads.on_conflict_do_update(index_elements=["id"], set_={"version": heads.excluded.version}),
        [{"id": change.article.id, "version": change.version} for change in changes],
    )
    versions = [
        {"article_id": change.article.id, "version": change.version, "digest": change.article.digest}
        | {name: getattr(change.article, name) for name in CONTENT_FIELDS}
        for change in changes
    ]
    session.execute(insert(ArticleVersion).execution_options(render_nulls=True), versions)
    announce_change(session)


def embed_articles(
    database: Database, encoder: Encoder, articles: Sequence[Article], progress: Progress | None = None
) -> None:
    """Stores the vectors that the articles lack. Each batch is committed, so an interrupted import can resume."""
    searched = {article.digest: article for article in articles if article.status in SEARCHED}
    with database.transaction() as session:
        known = stored_digests(session, encoder, searched)
    for embedded in embed(encoder, [one for digest, one in searched.items() if digest not in known], progress):
        with database.transaction() as session:
            store_vectors(session, encoder, embedded)


def index_changes(database: Database, encoder: Encoder, index: ChromaIndex, changes: Sequence[Change]) -> None:
    """Adds new vectors to Chroma. Call it under ARTICLES_LOCK before the commit, so workers find them there."""
    if changes:
        with suppress(ChromaError):
            index.add(database, encoder, {one.article.digest for one in changes if one.article.status in SEARCHED})


def refile_articles(session: Session, categories: Mapping[str, str]) -> list[Change]:
    """Gives each article, by id, another category. The vectors stay valid. The caller holds ARTICLES_LOCK."""
    stored = current_articles(session, categories)
    changes = changes_to(stored, [replace(article_of(one), category=categories[id]) for id, one in stored.items()])
    add_versions(session, changes)
    return changes


def withdraw_articles(database: Database, ids: Sequence[str]) -> list[Change]:
    """Uses neither the encoder nor Chroma, so a wrong article can be withdrawn while they are down."""
    with database.exclusively(ARTICLES_LOCK), database.transaction() as session:
        stored = current_articles(session, ids)
        if unknown := [id for id in ids if id not in stored]:
            raise NotFound(f"There is no article {unknown[0]!r}, so nothing was withdrawn. See `ticket-agent kb list`.")
        changes = changes_to(stored, [replace(article_of(version), status="withdrawn") for version in stored.values()])
        add_versions(session, changes)
    return changes


def log_changes(database: Database, actor: str, changes: Sequence[Change]) -> None:
    with database.transaction() as session:
        if len(changes) > CHANGES_LOGGED:
            audit.record(session, "articles_imported", actor=actor, count=len(changes))
            return
        for change in changes:
            id, status = change.article.id, change.article.status
            audit.record(session, "article_saved", actor=actor, article=id, version=change.version, status=status)
