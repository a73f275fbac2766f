"""Keeping the stored classifier in step with examples, categories and articles."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

import numpy as np
from sqlalchemy import bindparam, case, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question, RawQuestion, read_questions
from ticket_agent.knowledge import articles
from ticket_agent.knowledge.triage.categories import spelling_key
from ticket_agent.knowledge.triage.classifier import Classifier
from ticket_agent.knowledge.triage.fitting import TrainingExample, examples_from_texts, fit, round_robin
from ticket_agent.knowledge.triage.model import FORMAT, pack, unpack
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.triage import ERASED, Category, ClassifierVersion, Example

TRAINING_LOCK = "train classifier"
# Articles are embedded again for each version, and a few say what a category is about as well as thousands.
MAX_ARTICLES = 500
_BATCH = 250

# Told how many examples are read so far, and how many there are to read.
Progress = Callable[[int, int], None]


def load_classifier(database: Database, encoder: Encoder, previous: Classifier | None = None) -> Classifier:
    """The newest version. Until one is trained with this encoder, a classifier that knows no categories.

    If an erasure has deleted the newest version's weights, this waits for the next version or trains it. Otherwise
    tickets would get no category meanwhile, and so miss their category's policy and incident notice.
    """
    with database.transaction() as session:
        # One statement, because the next version drops these weights.
        loaded = previous.version if previous else None
        newest = session.execute(
            select(
                ClassifierVersion.id,
                ClassifierVersion.encoder,
                ClassifierVersion.examples_digest,
                case((ClassifierVersion.id.is_distinct_from(loaded), ClassifierVersion.weights)).label("weights"),
            )
            .order_by(ClassifierVersion.id.desc())
            .limit(1)
        ).first()
    if newest is None or newest.encoder != _maker(encoder):
        return Classifier()
    if previous is not None and previous.version == newest.id:
        return previous
    if newest.examples_digest == ERASED:
        with database.exclusively(TRAINING_LOCK):
            train(database, encoder)
        return load_classifier(database, encoder)
    return Classifier(unpack(newest.weights) if newest.weights else None, newest.id)


def train_if_stale(database: Database, encoder: Encoder) -> bool:
    """Whether it trained. It does not while another process trains, or while resting after the last training."""
    with database.transaction() as session:
        newest = _newest(session, encoder)
        if newest and session.scalar(select(func.now() < newest.created_at + cooldown_after(newest.training_seconds))):
            return False
        if newest and (newest.examples_digest, newest.articles_revision) == _state(session):
            return False
    with database.exclusively(TRAINING_LOCK, wait=False) as held:
        return held and train(database, encoder)


def cooldown_after(training_seconds: float) -> timedelta:
    """Up to four times as long as a training, as far as a correction that just missed one is live within a minute."""
    return timedelta(seconds=max(min(4 * training_seconds, 50 - 2 * training_seconds), training_seconds))


def train(database: Database, encoder: Encoder, progress: Progress | None = None) -> bool:
    """Stores a new version, unless it would learn what the newest did. The caller holds TRAINING_LOCK."""
    with database.transaction() as session:
        # Read before the data, so that a change in between leads to another training.
        erasures = session.scalar(select(Installation.erasures))
        examples_digest, articles_revision = _state(session)
        descriptions = _descriptions(session)
        passages = _passages(session, descriptions)
        articles_digest = _digest(passages)
        newest = _newest(session, encoder)
        if newest and (newest.examples_digest, newest.articles_digest) == (examples_digest, articles_digest):
            newest.articles_revision = articles_revision
            return False
        listed = session.execute(select(Example.id, Example.category).order_by(Example.id)).all()
    usable = [row for row in listed if row.category is None or row.category in descriptions]
    ids = [usable[place].id for place in round_robin([row.category for row in usable])]
    _read_new_examples(database, encoder, ids, progress)

    # Reading is left out of the time: the next training will not repeat it.
    started = time.monotonic()
    lessons = _stored_lessons(database, ids, descriptions)
    model = fit(encoder, descriptions, [*examples_from_texts(encoder, passages), *lessons])
    version = ClassifierVersion(
        encoder=_maker(encoder),
        example_count=len(lessons),
        examples_digest=examples_digest,
        articles_digest=articles_digest,
        articles_revision=articles_revision,
        weights=pack(model) if model else None,
        training_seconds=time.monotonic() - started,
    )
    with database.transaction() as session:
        # It may have learnt the words of a customer who has been erased since.
        if session.scalar(select(Installation.erasures).with_for_update()) != erasures:
            return False
        session.execute(update(ClassifierVersion).where(ClassifierVersion.weights.is_not(None)).values(weights=None))
        session.add(version)
        announce_change(session)
    return True


def _maker(encoder: Encoder) -> str:
    return f"{encoder.name} format {FORMAT}"


def _newest(session: Session, encoder: Encoder) -> ClassifierVersion | None:
    newest = session.scalar(select(ClassifierVersion).order_by(ClassifierVersion.id.desc()).limit(1))
    return newest if newest and newest.encoder == _maker(encoder) else None


def _state(session: Session) -> tuple[str, int]:
    # Ids only rise, so no mix of additions and removals keeps both their number and their sum.
    ids = tuple(session.execute(select(func.count(), func.sum(Example.id))).one())
    return _digest((_descriptions(session), ids)), articles.knowledge_revision(session)


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


def _descriptions(session: Session) -> dict[str, str]:
    rows = session.execute(select(Category.name, Category.description).order_by(Category.name))
    return {row.name: row.description for row in rows}


def _passages(session: Session, descriptions: Mapping[str, str]) -> list[tuple[str, str]]:
    """The title and the opening of published articles whose category or section names a category."""
    names = {spelling_key(name): name for name in descriptions}
    filed = []
    for article in sorted(articles.published_articles(session), key=lambda article: article.article_id):
        if name := names.get(spelling_key(article.category or "")) or names.get(spelling_key(article.section or "")):
            filed.append((article, name))
    chosen = [filed[place] for place in round_robin([name for _, name in filed])[:MAX_ARTICLES]]
    return [(text, name) for article, name in chosen for text in (article.title, article.text[:300])]


def _read_new_examples(database: Database, encoder: Encoder, ids: Sequence[int], progress: Progress | None) -> None:
    """Commits each batch, so that an interrupted training does not embed it again."""
    maker = _maker(encoder)
    with database.transaction() as session:
        unread = sorted(
            set(ids) & set(session.scalars(select(Example.id).where(Example.encoder.is_distinct_from(maker))))
        )
    for at in range(0, len(unread), _BATCH):
        with database.transaction() as session:
            rows = session.execute(
                select(Example.id, Example.text, Example.subject).where(Example.id.in_(unread[at : at + _BATCH]))
            ).all()
        questions = read_questions(encoder, [RawQuestion(row.text, row.subject) for row in rows])
        read = [
            {
                "row": row.id,
                "question": one.text,
                "language": one.language,
                "vector": one.vector.astype("<f4").tobytes(),
            }
            for row, one in zip(rows, questions, strict=True)
        ]
        if read:
            with database.transaction() as session:
                # Not through the ORM, which objects when an example was replaced in the meantime.
                store = update(Example).where(Example.id == bindparam("row")).values(encoder=maker)
                session.connection().execute(store, read)
        if progress:
            progress(at + len(rows), len(unread))


def _stored_lessons(database: Database, ids: Sequence[int], descriptions: Mapping[str, str]) -> list[TrainingExample]:
    columns = select(
        Example.id, Example.question, Example.vector, Example.language, Example.category, Example.ticket_id
    )
    lessons = {}
    for at in range(0, len(ids), 8 * _BATCH):
        with database.transaction() as session:
            for row in session.execute(columns.where(Example.id.in_(ids[at : at + 8 * _BATCH]))):
                # A category renamed since is left to the next training.
                if row.category is None or row.category in descriptions:
                    question = Question(row.question, np.frombuffer(row.vector, "<f4"), row.language)
                    lessons[row.id] = TrainingExample(question, row.category, reviewed=row.ticket_id is not None)
    return [lessons[id] for id in ids if id in lessons]
