"""Articles, their versions and their vectors."""

from typing import Any, Literal, get_args

from sqlalchemy import CheckConstraint, ForeignKey, Integer, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Flag, Serial, Timestamp
from ticket_agent.storage.models.triage import Category

# Only a published article may reach a customer. Staff also find internal ones. Searches skip the other two kinds.
ArticleStatus = Literal["published", "internal", "draft", "withdrawn"]
SEARCHED: tuple[ArticleStatus, ...] = ("published", "internal")


class ArticleHead(Base):
    """Says which version of an article is current."""

    __tablename__ = "articles"

    id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    # What the last import read, before staff's choices were applied. None if no import has held the article.
    source_file: Mapped[str | None]
    source_status: Mapped[ArticleStatus | None] = mapped_column(Text)
    source_category: Mapped[str | None]
    # Whether staff chose the status in the console or the API. An import then leaves the status alone.
    status_by_staff: Mapped[Flag]


class ArticleVersion(Base):
    """Rows are never updated. Every change adds a version, so `created_at` can give the articles of any past time."""

    __tablename__ = "article_versions"
    __table_args__ = (CheckConstraint(f"status IN {get_args(ArticleStatus)}", name="status"),)

    article_id: Mapped[str] = mapped_column(ForeignKey("articles.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    text: Mapped[str]
    section: Mapped[str | None]
    category: Mapped[str | None]
    language: Mapped[str | None]
    url: Mapped[str | None]
    status: Mapped[ArticleStatus] = mapped_column(Text)
    # A digest of the title and the text. Versions that differ only in other fields share their vectors.
    digest: Mapped[str]
    created_at: Mapped[Timestamp]


class RenamedCategory(Base):
    """A section or category that the set-up renamed or merged. Later imports still bring its old name."""

    __tablename__ = "renamed_categories"

    # The old name's `spelling_key`.
    key: Mapped[str] = mapped_column(primary_key=True)
    category: Mapped[str] = mapped_column(ForeignKey(Category.name, onupdate="CASCADE", ondelete="CASCADE"), index=True)


class UploadReport(Base):
    """What the last upload of articles did, for the set-up to show."""

    __tablename__ = "upload_reports"

    id: Mapped[Serial]
    headline: Mapped[str]
    listings: Mapped[list[dict[str, Any]]] = mapped_column(JSONB)
    created_at: Mapped[Timestamp]


class ArticleVectors(Base):
    __tablename__ = "article_vectors"

    encoder: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    # Where each passage starts in the text.
    starts: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    # Little-endian float16: a row for the title, then one for each passage.
    vectors: Mapped[bytes]
