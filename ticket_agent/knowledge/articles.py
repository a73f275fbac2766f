"""The `Article` type, and the queries that read articles. To change an article, use `saving`."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Integer, Text, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, NotFound, TooLarge
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.bulk import among
from ticket_agent.storage.models.articles import ArticleHead, ArticleStatus, ArticleVersion
from ticket_agent.storage.types import Source

LIMITS = {"id": 200, "title": 1000, "text": 200_000, "section": 500, "category": 200, "language": 50, "url": 2000}
IS_CURRENT = (ArticleHead.id == ArticleVersion.article_id) & (ArticleHead.version == ArticleVersion.version)
_CURRENT = select(ArticleVersion).join(ArticleHead, IS_CURRENT)

OUTDATED = {why.code for why in (Why.ARTICLE_CHANGED, Why.ARTICLE_INTERNAL, Why.ARTICLE_UNPUBLISHED)}
# For each status, the words that complete "the article, which ...".
NO_LONGER_PUBLIC = {
    "internal": "is now internal, and for staff only",
    "withdrawn": "has been withdrawn",
    "draft": "is now an unpublished draft",
}


@dataclass(frozen=True)
class Article:
    """The content of one version of an article. `text` is plain text, as a customer would be sent it."""

    id: str
    title: str
    text: str
    section: str | None = None
    category: str | None = None
    language: str | None = None
    url: str | None = None
    status: ArticleStatus = "published"

    def __post_init__(self) -> None:
        for name, limit in LIMITS.items():
            if len(getattr(self, name) or "") > limit:
                raise TooLarge(f"The {'body' if name == 'text' else name} is over {limit:,} characters long.")
        for name in ("id", "title") if self.status in ("draft", "withdrawn") else ("id", "title", "text"):
            if not getattr(self, name).strip():
                raise InvalidInput(f"The {'body' if name == 'text' else name} is empty.")
        if self.url and not self.url.lower().startswith(("https://", "http://")):
            raise InvalidInput(f"The address {self.url[:80]!r} does not start with https:// or http://.")

    @cached_property
    def digest(self) -> str:
        """Identifies the title and the text. Vectors are stored under it, so other edits need no embedding."""
        return hashlib.blake2b(f"{self.title}\0{self.text}".encode(), digest_size=12).hexdigest()


CONTENT_FIELDS = [field.name for field in fields(Article) if field.name != "id"]


def article_of(version: ArticleVersion) -> Article:
    return Article(version.article_id, **{name: getattr(version, name) for name in CONTENT_FIELDS})


def published_versions(session: Session, ids: Collection[str]) -> dict[str, int]:
    """The current version number of each given article that is published. Drafts may use only these articles."""
    return {id: state.version for id, state in article_states(session, ids).items() if state.status == "published"}


def read_versions(session: Session, wanted: Sequence[tuple[str, int]]) -> list[ArticleVersion]:
    """The versions for these (id, number) pairs, in the same order. A pair that does not exist is left out."""
    ids, numbers = [id for id, _ in wanted], [number for _, number in wanted]
    pairs = func.unnest(literal(ids, ARRAY(Text)), literal(numbers, ARRAY(Integer)))
    asked = pairs.table_valued("id", "version", with_ordinality="place").render_derived()
    matches = (asked.c.id == ArticleVersion.article_id) & (asked.c.version == ArticleVersion.version)
    return list(session.scalars(select(ArticleVersion).join(asked, matches).order_by(asked.c.place)))


def published_articles(session: Session) -> list[ArticleVersion]:
    return list(session.scalars(_CURRENT.where(ArticleVersion.status == "published")))


def current_articles(session: Session, ids: Iterable[str] | None = None) -> dict[str, ArticleVersion]:
    """The current version of each given article, or of every article, whatever its status."""
    query = _CURRENT if ids is None else _CURRENT.where(among(ArticleHead.id, ids))
    return {version.article_id: version for version in session.scalars(query.order_by(ArticleHead.id))}


def knowledge_revision(session: Session) -> int:
    """A number that rises with every new version of any article."""
    return session.scalar(select(func.sum(ArticleHead.version))) or 0


def list_articles(
    session: Session, words: str, *, limit: int, offset: int = 0, published_only: bool = False
) -> Sequence[ArticleVersion]:
    """A page of the current versions whose title or id contains every word, sorted by title."""
    query = _CURRENT.order_by(ArticleVersion.title, ArticleHead.id)
    for word in words.split()[:10]:
        query = query.where((ArticleVersion.title + " " + ArticleVersion.article_id).icontains(word, autoescape=True))
    if published_only:
        query = query.where(ArticleVersion.status == "published")
    return session.scalars(query.offset(offset).limit(limit)).all()


def article_history(session: Session, article_id: str) -> Sequence[ArticleVersion]:
    """The last 50 versions of an article, newest first."""
    query = select(ArticleVersion).filter_by(article_id=article_id).order_by(ArticleVersion.version.desc())
    if versions := session.scalars(query.limit(50)).all():
        return versions
    raise NotFound("There is no such article.")


def published_as_of(session: Session, ids: Sequence[str], at: datetime | None) -> set[str]:
    """The ids of the given articles that were published at that time, or that are now if no time is given."""
    versions = select(ArticleVersion.article_id, ArticleVersion.status).where(ArticleVersion.article_id.in_(ids))
    if at:
        versions = versions.where(ArticleVersion.created_at <= at)
    latest = dict(session.execute(versions.order_by(ArticleVersion.version)).all())
    return {article for article, status in latest.items() if status == "published"}


def count_articles(session: Session) -> dict[str, int]:
    """The number of articles with each status, most frequent first."""
    counted = select(ArticleVersion.status, func.count()).join(ArticleHead, IS_CURRENT).group_by(ArticleVersion.status)
    return dict(session.execute(counted.order_by(func.count().desc())).all())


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
