"""Listing articles and their versions."""

import re
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.knowledge.articles import IS_CURRENT
from ticket_agent.storage.models.articles import ArticleHead, ArticleVersion


def list_articles(
    session: Session, words: str, *, limit: int, offset: int = 0, published_only: bool = False
) -> Sequence[ArticleVersion]:
    """Current versions whose title or id holds every word."""
    query = select(ArticleVersion).join(ArticleHead, IS_CURRENT).order_by(ArticleVersion.title, ArticleHead.id)
    for word in words.split()[:10]:
        query = query.where((ArticleVersion.title + " " + ArticleVersion.article_id).icontains(word, autoescape=True))
    if published_only:
        query = query.where(ArticleVersion.status == "published")
    return session.scalars(query.offset(offset).limit(limit)).all()


def article_history(session: Session, article_id: str) -> Sequence[ArticleVersion]:
    """Newest first."""
    query = select(ArticleVersion).filter_by(article_id=article_id).order_by(ArticleVersion.version.desc())
    if versions := session.scalars(query.limit(50)).all():
        return versions
    raise NotFound("There is no such article.")


def id_from_title(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.casefold())[:80].strip("-")


def published_as_of(session: Session, ids: Sequence[str], moment: datetime | None) -> set[str]:
    """Which of the articles were published at that time, or are now."""
    versions = select(ArticleVersion.article_id, ArticleVersion.status).where(ArticleVersion.article_id.in_(ids))
    if moment:
        versions = versions.where(ArticleVersion.created_at <= moment)
    latest = dict(session.execute(versions.order_by(ArticleVersion.version)).all())
    return {article for article, status in latest.items() if status == "published"}


def count_articles(session: Session) -> dict[str, int]:
    """By status."""
    counted = select(ArticleVersion.status, func.count()).join(ArticleHead, IS_CURRENT).group_by(ArticleVersion.status)
    return dict(session.execute(counted.order_by(func.count().desc())).all())
