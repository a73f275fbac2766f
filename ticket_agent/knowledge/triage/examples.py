"""Storing the examples that triage learns from: past tickets from a file, and reviewers' decisions."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.tables import read_table
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.sentences import shortened
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.triage.categories import category_name, ensure_categories, renamed_categories, spelling_key
from ticket_agent.knowledge.triage.training import TRAINING_LOCK, train
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.triage import Category, Example

_ALIASES = {
    "text": ("message", "body", "question", "description", "内容", "问题"),
    "category": ("label", "intent", "topic", "分类", "类别"),
    "subject": ("主题",),
}
_BATCH = 5000


@dataclass(frozen=True)
class LabelledRow:
    place: str
    text: str
    subject: str
    # Empty if the ticket is out of scope.
    category: str


@dataclass(frozen=True)
class ExampleImport:
    added: int
    # Rows that repeat another row, or an example that was already there.
    repeated: int
    # Imported examples dropped because the file gives their text another category.
    replaced: int
    new_categories: list[str]


def read_labelled(path: Path, mapping: Mapping[str, str] | None = None, *, to_score: bool = False) -> list[LabelledRow]:
    """Reads a table of `text,category` and perhaps `subject`. An empty ticket is allowed only for scoring."""
    labelled = []
    for row in read_table(path, ["text", "category"], ["subject"], mapping, _ALIASES):
        if not (row.values["text"] or row.values["subject"] or to_score):
            raise InvalidInput(f"{path}: {row.place}: the text is empty.")
        category = category_name(path, row, "category")
        labelled.append(LabelledRow(row.place, shortened(row.values["text"]), row.values["subject"], category))
    return labelled


def distinct(rows: Iterable[LabelledRow]) -> dict[tuple[str, str], LabelledRow]:
    """The rows without repeats, by the digest of the text and the `spelling_key` of the category."""
    return {(_digest(row), spelling_key(row.category)): row for row in rows}


def import_examples(
    database: Database,
    encoder: Encoder,
    path: Path,
    mapping: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> ExampleImport:
    """Stores all rows or none, then trains. If training is interrupted, a worker or the next import finishes it."""
    rows = read_labelled(path, mapping)
    with database.exclusively(TRAINING_LOCK):
        with database.transaction() as session:
            renamed = renamed_categories(session)
            rows = [replace(row, category=renamed.get(spelling_key(row.category), row.category)) for row in rows]
            unique = distinct(rows)
            existing = set(session.scalars(select(Category.name)))
            categories = ensure_categories(session, dict.fromkeys(row.category for row in rows if row.category))
            wanted = {(digest, categories[key].name if key else None): row for (digest, key), row in unique.items()}
            added, replaced = _store(session, wanted)
        train(database, encoder, progress)
    new_categories = sorted({category.name for category in categories.values()} - existing)
    return ExampleImport(added, len(rows) - added, replaced, new_categories)


class ReviewedTicket(NamedTuple):
    ticket_id: UUID
    text: str
    # An existing category's name, or None for out of scope.
    category: str | None
    subject: str = ""


def learn_from_reviews(session: Session, reviewed: Sequence[ReviewedTicket]) -> None:
    """Stores each ticket as an example, in place of any earlier example from the same ticket."""
    session.execute(delete(Example).where(Example.ticket_id.in_([one.ticket_id for one in reviewed])))
    for one in reviewed:
        text, subject = storable(shortened(one.text)), storable(one.subject)
        if text.strip() or subject.strip():
            session.add(Example(ticket_id=one.ticket_id, text=text, subject=subject, category=one.category or None))


def _digest(row: LabelledRow) -> str:
    words = f"{row.subject} {row.text}".casefold().split()
    return hashlib.blake2b(" ".join(words).encode(), digest_size=16).hexdigest()


def _store(session: Session, wanted: Mapping[tuple[str, str | None], LabelledRow]) -> tuple[int, int]:
    """Returns how many examples were added and removed. A text that the file relabels loses its old example."""
    imported = session.execute(select(Example.id, Example.digest, Example.category).where(Example.digest.is_not(None)))
    stored = {(row.digest, row.category): row.id for row in imported}
    in_file = {digest for digest, _ in wanted}
    outdated = [id for key, id in stored.items() if key[0] in in_file and key not in wanted]
    new = [
        {"digest": digest, "category": category, "text": row.text, "subject": row.subject}
        for (digest, category), row in wanted.items()
        if (digest, category) not in stored
    ]
    for ids in batched(outdated, _BATCH, strict=False):
        session.execute(delete(Example).where(Example.id.in_(ids)))
    for batch in batched(new, _BATCH, strict=False):
        session.connection().execute(insert(Example), list(batch))
    return len(new), len(outdated)
