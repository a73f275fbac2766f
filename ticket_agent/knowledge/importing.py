"""Making the stored articles agree with a folder or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ticket_agent.knowledge.articles import Article, Change, article_of, changes_to, current_articles, read_versions
from ticket_agent.knowledge.index import ChromaIndex, complete_index
from ticket_agent.knowledge.saving import save_articles
from ticket_agent.knowledge.sources import read_source
from ticket_agent.knowledge.vectors import Progress
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.text.encoder import Encoder


@dataclass(frozen=True)
class ImportSummary:
    changes: list[Change]
    unchanged: int
    # Stored articles that the source lacks and that stay as they are.
    missing: list[Article]
    # Withdrawn articles that the source still has, word for word.
    left_withdrawn: list[Article]
    # Internal articles and drafts whose source does not say that they are public now.
    left_unpublished: list[Article]
    skipped_files: list[Path]
    # False if Chroma was down.
    indexed: bool = True


def import_articles(
    database: Database,
    settings: Settings,
    encoder: Encoder,
    path: Path,
    *,
    mapping: Mapping[str, str] | None = None,
    withdraw_missing: bool = False,
    restore: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportSummary:
    source = read_source(Path(path), mapping)
    with database.transaction() as session:
        versions = current_articles(session)
        withdrawn = [(id, one.version - 1) for id, one in versions.items() if one.status == "withdrawn"]
        last_status = {one.article_id: one.status for one in [*versions.values(), *read_versions(session, withdrawn)]}
    stored = {id: article_of(version) for id, version in versions.items()}

    articles, left_withdrawn, left_unpublished = [], [], []
    for article in source.articles:
        before = stored.pop(article.id, None)
        # A source that says nothing of the status must not publish what is internal.
        if before and article.id in source.status_unstated:
            article = replace(article, status=last_status[article.id])
            if article.status in ("internal", "draft"):
                left_unpublished.append(article)
        # Someone took it back, and the next import of the same wrong text must not undo that.
        taken_back = before and before.status == "withdrawn" != article.status and before.digest == article.digest
        if taken_back and not restore:
            left_withdrawn.append(article)
        else:
            articles.append(article)
    unchanged = len(articles) - len(changes_to(versions, articles))

    missing = [article for article in stored.values() if article.status != "withdrawn"]
    if withdraw_missing:
        articles, missing = articles + [replace(article, status="withdrawn") for article in missing], []
    summary = ImportSummary(
        changes_to(versions, articles), unchanged, missing, left_withdrawn, left_unpublished, source.skipped
    )
    if dry_run:
        return summary
    index = ChromaIndex(settings)
    changes = save_articles(database, encoder, index, [change.article for change in summary.changes], progress)
    return replace(summary, changes=changes, indexed=complete_index(database, encoder, index, progress))
