"""Keeping the stored classifier in step with examples, categories and articles."""

import hashlib

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.text.encoder import Encoder
from ticket_agent.text.question import Asked, read_questions
from ticket_agent.triage.classifier import Classifier
from ticket_agent.triage.fitting import Lesson, fit
from ticket_agent.triage.models import Category, ClassifierVersion, Example

LOCK = "train classifier"


def load_classifier(database: Database, encoder: Encoder, previous: Classifier | None = None) -> Classifier:
    """The newest version. Until one is trained with this encoder, a classifier that knows no categories."""
    with database.transaction() as session:
        newest = _newest(session)
        if newest is None or newest.encoder != encoder.name:
            return Classifier()
        if previous is not None and previous.version == newest.id:
            return previous
        return Classifier.from_bytes(newest.weights or b"", newest.id)


def train_if_stale(database: Database, encoder: Encoder) -> bool:
    with database.exclusively(LOCK, wait=False) as held:
        return held and train(database, encoder)


def train(database: Database, encoder: Encoder) -> bool:
    with database.transaction() as session:
        descriptions = {c.name: c.description for c in session.scalars(select(Category).order_by(Category.name))}
        ids = session.execute(select(func.count(), func.sum(Example.id))).one()
        digest = hashlib.sha256(repr((descriptions, tuple(ids))).encode()).hexdigest()
        newest = _newest(session)
        if newest and (newest.encoder, newest.examples_digest) == (encoder.name, digest):
            return False
        rows = session.execute(select(Example.text, Example.category)).all()
    questions = read_questions(encoder, [Asked(row.text) for row in rows]) if rows else []
    lessons = [Lesson(q.text, q.vector, row.category) for q, row in zip(questions, rows, strict=True)]
    weights = fit(encoder, descriptions, lessons).to_bytes()
    with database.transaction() as session:
        session.add(
            ClassifierVersion(
                encoder=encoder.name,
                example_count=len(rows),
                training_seconds=0,
                examples_digest=digest,
                articles_digest="",
                checked_generation=0,
                weights=weights,
            )
        )
        announce_change(session)
    return True


def _newest(session: Session) -> ClassifierVersion | None:
    return session.scalar(select(ClassifierVersion).order_by(ClassifierVersion.id.desc()).limit(1))
