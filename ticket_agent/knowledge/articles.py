"""Reading articles and adding versions. To change articles, use `saving`, which also keeps the vectors in step."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

from sqlalchemy import ColumnElement, Integer, Select, SQLColumnExpression, Text, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.articles import ArticleHead, ArticleStatus, ArticleVersion

LIMITS = {"id": 200, "title": 1000, "text": 200_000, "section": 500, "category": 200, "language": 50, "url": 2000}
IS_CURRENT = (ArticleHead.id == ArticleVersion.article_id) & (ArticleHead.version == ArticleVersion.version)


@dataclass(frozen=True)
class Article:
    """What one version says. `text` is plain text, as a customer would be sent it."""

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
        return hashlib.blake2b(f"{self.title}\0{self.text}".encode(), digest_size=12).hexdigest()


CONTENT = [field.name for field in fields(Article) if field.name != "id"]


@dataclass(frozen=True)
class Change:
    article: Article
    # The number that the new version gets.
    version: int
    before: Article | None

    @property
    def fields(self) -> list[str]:
        return [name for name in CONTENT if getattr(self.article, name) != getattr(self.before, name, None)]


def article_of(version: ArticleVersion) -> Article:
    return Article(version.article_id, **{name: getattr(version, name) for name in CONTENT})


def current_versions(session: Session, ids: Iterable[str]) -> dict[str, int]:
    """Of those that are published now. The others may not be used in a customer's draft."""
    query = select(ArticleHead.id, ArticleHead.version).join(ArticleVersion, IS_CURRENT)
    rows = session.execute(query.where(among(ArticleHead.id, ids), ArticleVersion.status == "published"))
    return {row.id: row.version for row in rows}


def read_versions(session: Session, wanted: Sequence[tuple[str, int]]) -> list[ArticleVersion]:
    """In the order asked for, without any that does not exist."""
    ids, numbers = [id for id, _ in wanted], [number for _, number in wanted]
    pairs = func.unnest(literal(ids, ARRAY(Text)), literal(numbers, ARRAY(Integer)))
    asked = pairs.table_valued("id", "version", with_ordinality="place").render_derived()
    matches = (asked.c.id == ArticleVersion.article_id) & (asked.c.version == ArticleVersion.version)
    return list(session.scalars(select(ArticleVersion).join(asked, matches).order_by(asked.c.place)))


def published(session: Session) -> list[ArticleVersion]:
    return list(session.scalars(_current().where(ArticleVersion.status == "published")))


def current_articles(session: Session, ids: Iterable[str] | None = None) -> dict[str, ArticleVersion]:
    """Whatever their status."""
    query = _current() if ids is None else _current().where(among(ArticleHead.id, ids))
    return {version.article_id: version for version in session.scalars(query)}


def revision(session: Session) -> int:
    """Rises with every new version of any article."""
    return session.scalar(select(func.sum(ArticleHead.version))) or 0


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
        | {name: getattr(change.article, name) for name in CONTENT}
        for change in changes
    ]
    session.execute(insert(ArticleVersion).execution_options(render_nulls=True), versions)
    announce_change(session)


def among(column: SQLColumnExpression[str], values: Iterable[str]) -> ColumnElement[bool]:
    """As IN, but with one parameter: Postgres takes no more than 65,535."""
    return column == any_(literal(list(values), ARRAY(Text)))


def _current() -> Select[ArticleVersion]:
    return select(ArticleVersion).join(ArticleHead, IS_CURRENT).order_by(ArticleHead.id)
