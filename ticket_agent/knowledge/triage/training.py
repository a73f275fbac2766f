"""Keeping the stored classifier in step with examples, categories and articles."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import batched

import numpy as np
from sqlalchemy import bindparam, case, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question, RawQuestion, read_questions
from ticket_agent.knowledge import Progress, articles
from ticket_agent.knowledge.triage.categories import spelling_key
from ticket_agent.knowledge.triage.classifier import Classifier
from ticket_agent.knowledge.triage.fitting import TrainingExample, examples_from_texts, fit, round_robin
from ticket_agent.knowledge.triage.model import FORMAT, pack, unpack
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.triage import ERASED, Category, ClassifierVersion, Example

TRAINING_LOCK = "train classifier"
# Articles are embedded again at each training, and a few describe a category as well as thousands would.
MAX_ARTICLES = 500
_BATCH = 250


def load_classifier(database: Database, encoder: Encoder, previous: Classifier | None = None) -> Classifier:
    """The newest classifier. Until one is trained with this encoder, the classifier knows no categories.

    If an erasure has deleted the newest version's weights, this waits for the next version or trains it. Otherwise
    tickets would get no category meanwhile, and so miss their category's policy and incident notice.
    """
    with database.transaction() as session:
        # Read the id and the weights in one statement, because storing the next version deletes these weights.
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
    if newest is None or newest.encoder != _encoder_key(encoder):
        return Classifier()
    if previous is not None and previous.version == newest.id:
        return previous
    if newest.examples_digest == ERASED:
        with database.exclusively(TRAINING_LOCK):
            train(database, encoder)
        return load_classifier(database, encoder)
    return Classifier(unpack(newest.weights) if newest.weights else None, newest.id)


def train_if_stale(database: Database, encoder: Encoder) -> bool:
    """Trains if the data has changed, unless another process is training or the cooldown lasts. True if it trained."""
    with database.transaction() as session:
        newest = _newest(session, encoder)
        if newest and session.scalar(select(func.now() < newest.created_at + cooldown_after(newest.training_seconds))):
            return False
        if newest and (newest.examples_digest, newest.articles_revision) == _fingerprint(session):
            return False
    with database.exclusively(TRAINING_LOCK, wait=False) as held:
        return held and train(database, encoder)


def cooldown_after(training_seconds: float) -> timedelta:
    """The pause after a training: one to four times its length, and short enough to apply a correction in a minute.

    A correction that just misses a training waits for that training, the pause and the next training.
    """
    return timedelta(seconds=max(min(4 * training_seconds, 50 - 2 * training_seconds), training_seconds))


def train(database: Database, encoder: Encoder, progress: Progress | None = None) -> bool:
    """Stores a new version, unless the data is the same as for the newest. The caller holds TRAINING_LOCK."""
    with database.transaction() as session:
        # Read the counters before the data, so that a change in between leads to another training.
        erasures = session.scalar(select(Installation.erasures))
        examples_digest, articles_revision = _fingerprint(session)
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
    _embed_new_examples(database, encoder, ids, progress)

    # Embedding is not counted in the training time, because the next training will not repeat it.
    started = time.monotonic()
    examples = _stored_examples(database, ids, descriptions)
    model = fit(encoder, descriptions, [*examples_from_texts(encoder, passages), *examples])
    version = ClassifierVersion(
        encoder=_encoder_key(encoder),
        example_count=len(examples),
        examples_digest=examples_digest,
        articles_digest=articles_digest,
        articles_revision=articles_revision,
        weights=pack(model) if model else None,
        training_seconds=time.monotonic() - started,
    )
    with database.transaction() as session:
        # Discard the model if a customer was erased meanwhile, because it may have learnt their words.
        if session.scalar(select(Installation.erasures).with_for_update()) != erasures:
            return False
        session.execute(update(ClassifierVersion).where(ClassifierVersion.weights.is_not(None)).values(weights=None))
        session.add(version)
        announce_change(session)
    return True


def _encoder_key(encoder: Encoder) -> str:
    return f"{encoder.name} format {FORMAT}"


def _newest(session: Session, encoder: Encoder) -> ClassifierVersion | None:
    newest = session.scalar(select(ClassifierVersion).order_by(ClassifierVersion.id.desc()).limit(1))
    return newest if newest and newest.encoder == _encoder_key(encoder) else None


def _fingerprint(session: Session) -> tuple[str, int]:
    # Ids only rise, so any addition or removal of examples changes their count or the sum of their ids.
    ids = tuple(session.execute(select(func.count(), func.sum(Example.id))).one())
    return _digest((_descriptions(session), ids)), articles.knowledge_revision(session)


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


def _descriptions(session: Session) -> dict[str, str]:
    return dict(session.execute(select(Category.name, Category.description).order_by(Category.name)).all())


def _passages(session: Session, descriptions: Mapping[str, str]) -> list[tuple[str, str]]:
    """The title and the opening of published articles whose category or section names a category."""
    names = {spelling_key(name): name for name in descriptions}
    filed = []
    for article in sorted(articles.published_articles(session), key=lambda article: article.article_id):
        if name := names.get(spelling_key(article.category or "")) or names.get(spelling_key(article.section or "")):
            filed.append((article, name))
    chosen = [filed[place] for place in round_robin([name for _, name in filed])[:MAX_ARTICLES]]
    return [(text, name) for article, name in chosen for text in (article.title, article.text[:300])]


def _embed_new_examples(database: Database, encoder: Encoder, ids: Sequence[int], progress: Progress | None) -> None:
    """Embeds the examples that lack a vector. Each batch is committed, so an interrupted training can resume."""
    encoder_key = _encoder_key(encoder)
    with database.transaction() as session:
        unembedded = session.scalars(select(Example.id).where(Example.encoder.is_distinct_from(encoder_key)))
        pending = sorted(set(ids).intersection(unembedded))
    columns = select(Example.id, Example.text, Example.subject)
    for at in range(0, len(pending), _BATCH):
        with database.transaction() as session:
            rows = session.execute(columns.where(Example.id.in_(pending[at : at + _BATCH]))).all()
        questions = read_questions(encoder, [RawQuestion(row.text, row.subject) for row in rows])
        values = [
            {
                "row": row.id,
                "question": one.text,
                "language": one.language,
                "vector": one.vector.astype("<f4").tobytes(),
            }
            for row, one in zip(rows, questions, strict=True)
        ]
        if values:
            with database.transaction() as session:
                # Bypass the ORM, which would raise if an example had been replaced in the meantime.
                store = update(Example).where(Example.id == bindparam("row")).values(encoder=encoder_key)
                session.connection().execute(store, values)
        if progress:
            progress(at + len(rows), len(pending))


def _stored_examples(database: Database, ids: Sequence[int], descriptions: Mapping[str, str]) -> list[TrainingExample]:
    columns = select(
        Example.id, Example.question, Example.vector, Example.language, Example.category, Example.ticket_id
    )
    examples = {}
    for batch in batched(ids, 8 * _BATCH, strict=False):
        with database.transaction() as session:
            for row in session.execute(columns.where(Example.id.in_(batch))):
                # If its category has been renamed meanwhile, the example is left to the next training.
                if row.category is None or row.category in descriptions:
                    question = Question(row.question, np.frombuffer(row.vector, "<f4"), row.language)
                    examples[row.id] = TrainingExample(question, row.category, reviewed=row.ticket_id is not None)
    return [examples[id] for id in ids if id in examples]
