"""Telling whether an article has changed, or stopped being public, since a draft cited it."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Reason, Why
from ticket_agent.knowledge.articles import IS_CURRENT, among
from ticket_agent.storage.models.articles import ArticleHead, ArticleStatus, ArticleVersion
from ticket_agent.storage.types.drafts import Source

OUTDATED = {why.code for why in (Why.ARTICLE_CHANGED, Why.ARTICLE_INTERNAL, Why.ARTICLE_UNPUBLISHED)}
# For each status, the words that complete "the article, which ...".
NO_LONGER_PUBLIC = {
    "internal": "is now internal, and for staff only",
    "withdrawn": "has been withdrawn",
    "draft": "is now an unpublished draft",
}


class ArticleState(NamedTuple):
    article_id: str
    version: int
    status: ArticleStatus
    title: str


def article_states(session: Session, ids: Collection[str]) -> dict[str, ArticleState]:
    """The current version, status and title of each given article, without the cost of reading its text."""
    columns = (getattr(ArticleVersion, name) for name in ArticleState._fields)
    query = select(*columns).join(ArticleHead, IS_CURRENT).where(among(ArticleHead.id, ids))
    return {row.article_id: ArticleState._make(row) for row in session.execute(query)} if ids else {}


def why_outdated(source: Source, current: ArticleState) -> Reason | None:
    if current.version == source["version"]:
        return None
    why = {"published": Why.ARTICLE_CHANGED, "internal": Why.ARTICLE_INTERNAL}.get(current.status)
    return (why or Why.ARTICLE_UNPUBLISHED)(article=current.article_id, version=current.version, status=current.status)
