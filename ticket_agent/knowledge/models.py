"""Articles, their versions and their vectors."""

from typing import Literal, get_args

from sqlalchemy import CheckConstraint, ForeignKey, Integer, Text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.base import Base, Timestamp

# Only a published article may reach a customer. An internal one is shown to staff, and the others to nobody.
Status = Literal["published", "internal", "draft", "withdrawn"]
SEARCHED: tuple[Status, ...] = ("published", "internal")


class ArticleHead(Base):
    """Says which version of an article is current."""

    __tablename__ = "articles"

    id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class ArticleVersion(Base):
    """Never updated. Every change, a withdrawal too, adds a version, so `created_at` gives the articles of any time."""

    __tablename__ = "article_versions"
    __table_args__ = (CheckConstraint(f"status IN {get_args(Status)}", name="status"),)

    article_id: Mapped[str] = mapped_column(ForeignKey("articles.id"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    text: Mapped[str]
    section: Mapped[str | None]
    category: Mapped[str | None]
    language: Mapped[str | None]
    url: Mapped[str | None]
    status: Mapped[Status] = mapped_column(Text)
    # Of the title and the text: versions that differ only in other fields share their vectors.
    digest: Mapped[str]
    created_at: Mapped[Timestamp]


class ArticleVectors(Base):
    __tablename__ = "article_vectors"

    encoder: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    # Where each passage starts in the text.
    starts: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    # Little-endian float16: a row for the title, then one for each passage.
    vectors: Mapped[bytes]
