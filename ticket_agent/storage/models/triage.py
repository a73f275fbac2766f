"""Categories, training examples, and the classifiers that are trained on them."""

from typing import Literal
from uuid import UUID

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Serial, Timestamp

Policy = Literal["review", "auto", "person"]
Priority = Literal["low", "normal", "high", "urgent"]
# Replaces the digest of a classifier version's examples when an erasure has deleted its weights.
ERASED = ""


class Category(Base):
    __tablename__ = "categories"
    __table_args__ = (
        CheckConstraint("policy IN ('review', 'auto', 'person')", name="policy"),
        CheckConstraint("threshold BETWEEN 0 AND 1", name="threshold"),
    )

    name: Mapped[str] = mapped_column(primary_key=True)
    description: Mapped[str] = mapped_column(default="")
    priority: Mapped[Priority] = mapped_column(Text, default="normal")
    policy: Mapped[Policy] = mapped_column(Text, default="review")
    # The least confidence at which the `auto` policy sends.
    threshold: Mapped[float] = mapped_column(default=0.9)


class Example(Base):
    """A ticket's text with its right category. Rows are replaced and never edited, so ids identify a training set."""

    __tablename__ = "examples"

    id: Mapped[Serial]
    text: Mapped[str]
    subject: Mapped[str] = mapped_column(default="")
    # None marks an example that is out of scope.
    category: Mapped[str | None] = mapped_column(
        ForeignKey(Category.name, onupdate="CASCADE", ondelete="CASCADE"), index=True
    )
    # An example comes from a reviewed ticket or from a file. The next import recognises it by the digest of its text.
    ticket_id: Mapped[UUID | None] = mapped_column(unique=True)
    digest: Mapped[str | None]
    created_at: Mapped[Timestamp]
    # A cache between trainings: the question in the text, its language and vector, and the encoder that was used.
    question: Mapped[str | None]
    language: Mapped[str | None]
    vector: Mapped[bytes | None]
    encoder: Mapped[str | None]


class ClassifierVersion(Base):
    __tablename__ = "classifier_versions"

    id: Mapped[Serial]
    created_at: Mapped[Timestamp]
    encoder: Mapped[str]
    example_count: Mapped[int]
    training_seconds: Mapped[float]
    # Digests of the training data. Articles are slow to read, so their digest is checked only after they change.
    examples_digest: Mapped[str]
    articles_digest: Mapped[str]
    articles_revision: Mapped[int] = mapped_column(BigInteger)
    # Plain arrays in NumPy's format. Only the newest version keeps them.
    weights: Mapped[bytes | None] = mapped_column(deferred=True)
