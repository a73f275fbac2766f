"""Bringing the stored articles in line with a source, while keeping the choices that staff have made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.articles import Article, article_of, current_articles, read_versions
from ticket_agent.knowledge.importing.sources import ArticleSet, read_articles
from ticket_agent.knowledge.saving import Change, add_versions, embed_articles, index_changes
from ticket_agent.knowledge.search.index import ARTICLES_LOCK, ChromaIndex, complete_index
from ticket_agent.knowledge.triage.categories import renamed_categories, spelling_key
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import ArticleHead, ArticleStatus


@dataclass
class ImportSummary:
    source: ArticleSet
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    # Stored articles that the source lacks, and that the import leaves as they are.
    missing: list[Article] = field(default_factory=list)
    # Withdrawn articles that stay withdrawn, because the source has the same title and text as before.
    left_withdrawn: list[Article] = field(default_factory=list)
    # Articles that stay internal or a draft, because staff chose that or the source gives no status.
    left_unpublished: list[Article] = field(default_factory=list)
    # Articles that staff published although their source marks them otherwise.
    left_published: list[Article] = field(default_factory=list)
    # False if Chroma was down, so that the workers must index the articles later.
    indexed: bool = True


@dataclass(frozen=True)
class StoredArticle:
    article: Article
    head: ArticleHead
    # The current status or, for a withdrawn article, the status that it had before.
    last_status: ArticleStatus


def import_articles(
    database: Database,
    settings: Settings,
    encoder: Encoder,
    origin: Path | ArticleSet,
    *,
    mapping: Mapping[str, str] | None = None,
    withdraw_missing: bool = False,
    restore: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportSummary:
    source = origin if isinstance(origin, ArticleSet) else read_articles(Path(origin), mapping)

    def plan() -> tuple[ImportSummary, dict[str, StoredArticle]]:
        with database.reading() as session:
            stored, renamed = _read_stored(session), renamed_categories(session)
        summary = _compare(source, stored, renamed, restore=restore)
        if withdraw_missing:
            gone, summary.missing = summary.missing, []
            summary.changes += [_change(replace(one, status="withdrawn"), stored[one.id]) for one in gone]
        return summary, stored

    summary, _ = plan()
    if dry_run:
        return summary
    embed_articles(database, encoder, [change.article for change in summary.changes], progress)
    index = ChromaIndex(settings)
    with database.exclusively(ARTICLES_LOCK):
        # Embedding can take minutes, and staff may have changed an article meanwhile.
        summary, stored = plan()
        embed_articles(database, encoder, [change.article for change in summary.changes])
        index_changes(database, encoder, index, summary.changes)
        with database.transaction() as session:
            add_versions(session, summary.changes)
            _remember_source(session, source, stored)
    summary.indexed = complete_index(database, encoder, index, progress)
    return summary


def _compare(
    source: ArticleSet, stored: Mapping[str, StoredArticle], renamed: Mapping[str, str], restore: bool
) -> ImportSummary:
    summary = ImportSummary(source)
    for imported in source.articles:
        before = stored.get(imported.id)
        # An empty draft in the source unpublishes the article, and must not erase its stored text.
        if before and not imported.text:
            imported = replace(imported, text=before.article.text)
        article = _merge(imported, source.pages[imported.id].states_status, before, renamed)
        # Staff withdrew the article, so importing the same wrong text again must not bring it back.
        is_withdrawn = before and before.article.status == "withdrawn" != article.status
        if before and is_withdrawn and before.article.digest == article.digest and not restore:
            summary.left_withdrawn.append(article)
            continue
        if article.status != imported.status and article.status != "withdrawn":
            (summary.left_published if article.status == "published" else summary.left_unpublished).append(article)
        if before and article == before.article:
            summary.unchanged += 1
        else:
            summary.changes.append(_change(article, before))
    summary.missing = [
        one.article
        for id, one in stored.items()
        if one.article.status != "withdrawn"
        and id not in source.pages
        and not source.may_hold(id, one.head.source_file)
    ]
    return summary


def _change(article: Article, before: StoredArticle | None) -> Change:
    return Change(article, before.head.version + 1, before.article) if before else Change(article, 1, None)


def _remember_source(session: Session, source: ArticleSet, stored: Mapping[str, StoredArticle]) -> None:
    """Stores what the source said, so that the next import can tell a change in it from a choice made by staff."""
    rows = []
    for article in source.articles:
        by_staff = False
        if before := stored.get(article.id):
            is_overruled = before.last_status == "published" and _is_newly_restricted(article.status, before.head)
            by_staff = before.head.status_by_staff and not is_overruled
        rows.append(
            {
                "id": article.id,
                "source_file": source.pages[article.id].file,
                "source_status": article.status,
                "source_category": article.category,
                "status_by_staff": by_staff,
            }
        )
    session.execute(update(ArticleHead), rows)


def _read_stored(session: Session) -> dict[str, StoredArticle]:
    versions = current_articles(session)
    withdrawn = [(id, one.version - 1) for id, one in versions.items() if one.status == "withdrawn"]
    last = {one.article_id: one.status for one in [*versions.values(), *read_versions(session, withdrawn)]}
    heads = {head.id: head for head in session.scalars(select(ArticleHead))}
    return {id: StoredArticle(article_of(version), heads[id], last[id]) for id, version in versions.items()}


def _merge(article: Article, states_status: bool, stored: StoredArticle | None, renamed: Mapping[str, str]) -> Article:
    """The article to store: the imported one, with any category and status that staff chose for the stored one."""
    category = renamed.get(spelling_key(article.category or article.section or ""), article.category)
    if stored is None:
        return replace(article, category=category)
    if (article.category, article.section) == (stored.head.source_category, stored.article.section):
        category = stored.article.category
    return replace(article, category=category, status=_merged_status(article.status, states_status, stored))


def _is_newly_restricted(status: ArticleStatus, head: ArticleHead) -> bool:
    """Whether the source has restricted the article since the last import. That overrules staff who published it."""
    return status not in ("published", head.source_status)


def _merged_status(status: ArticleStatus, is_stated: bool, stored: StoredArticle) -> ArticleStatus:
    if _is_newly_restricted(status, stored.head) or status == stored.article.status == "withdrawn":
        return status
    return status if is_stated and not stored.head.status_by_staff else stored.last_status
