"""What importing an article again leaves as it is: the choices that staff made since the last import."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.knowledge.articles import Article, article_of, current_articles, read_versions
from ticket_agent.knowledge.triage.categories import spelling_key
from ticket_agent.storage.models.articles import ArticleHead, ArticleStatus


@dataclass(frozen=True)
class Stored:
    article: Article
    head: ArticleHead
    # Its status, or the one that it had before it was withdrawn.
    last_status: ArticleStatus


def read_stored(session: Session) -> dict[str, Stored]:
    versions = current_articles(session)
    withdrawn = [(id, one.version - 1) for id, one in versions.items() if one.status == "withdrawn"]
    last = {one.article_id: one.status for one in [*versions.values(), *read_versions(session, withdrawn)]}
    heads = {head.id: head for head in session.scalars(select(ArticleHead))}
    return {id: Stored(article_of(version), heads[id], last[id]) for id, version in versions.items()}


def merge(article: Article, states_status: bool, stored: Stored | None, renamed: Mapping[str, str]) -> Article:
    """The article as the import stores it. `renamed` is from `categories.renamed_categories`."""
    category = renamed.get(spelling_key(article.category or article.section or ""), article.category)
    if stored is None:
        return replace(article, category=category)
    if (article.category, article.section) == (stored.head.source_category, stored.article.section):
        category = stored.article.category
    return replace(article, category=category, status=_status(article.status, states_status, stored))


def is_newly_guarded(status: ArticleStatus, head: ArticleHead) -> bool:
    """Staff who published an article cannot have known of a mark that its source has gained since."""
    return status not in ("published", head.source_status)


def _status(status: ArticleStatus, is_stated: bool, stored: Stored) -> ArticleStatus:
    if is_newly_guarded(status, stored.head) or status == stored.article.status == "withdrawn":
        return status
    return status if is_stated and not stored.head.status_by_staff else stored.last_status
