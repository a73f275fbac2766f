"""Examples: past tickets from a file, and reviewers' decisions."""

from pathlib import Path
from uuid import UUID

from sqlalchemy import delete
from sqlalchemy.orm import Session

from ticket_agent.storage.database import Database
from ticket_agent.tables import read_table
from ticket_agent.text.encoder import Encoder
from ticket_agent.triage.categories import ensure_categories, spelling_key
from ticket_agent.triage.models import Example
from ticket_agent.triage.training import LOCK, train


def import_examples(database: Database, encoder: Encoder, path: Path) -> None:
    rows = [row.values for row in read_table(path, ["text", "category"])]
    with database.exclusively(LOCK):
        with database.transaction() as session:
            categories = ensure_categories(session, (row["category"] for row in rows if row["category"]))
            session.add_all(
                Example(
                    text=row["text"],
                    category=(row["category"] and categories[spelling_key(row["category"])].name) or None,
                )
                for row in rows
            )
        train(database, encoder)


def learn_from_review(session: Session, *, ticket_id: UUID, text: str, category: str | None) -> None:
    """Keeps one example a ticket. `category` is an existing category's name, or None for out of scope."""
    session.execute(delete(Example).where(Example.ticket_id == ticket_id))
    session.add(Example(ticket_id=ticket_id, text=text, category=category or None))
