import io
from datetime import timedelta
from uuid import uuid4

import numpy as np
import pytest
from sqlalchemy import delete, select, update

from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.articles import Article, current_articles
from ticket_agent.knowledge.saving import add_versions, changes_to
from ticket_agent.knowledge.triage.examples import ReviewedTicket, import_examples, learn_from_reviews
from ticket_agent.knowledge.triage.training import TRAINING_LOCK, cooldown_after, load_classifier, train_if_stale
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.triage import Category, ClassifierVersion, Example

EXAMPLES = "text,category\nWhere is my parcel?,shipping\nIs delivery free?,shipping\nI want my money back,refunds\n"


class RecordingEncoder:
    """The real encoder, under any name, with a record of what it was asked."""

    def __init__(self, encoder, name=None):
        self.name, self._encoder, self.texts = name or encoder.name, encoder, []

    def encode(self, texts):
        self.texts += texts
        return self._encoder.encode(texts)


@pytest.fixture(autouse=True)
def imported(database, encoder, tmp_path):
    (tmp_path / "examples.csv").write_text(EXAMPLES)
    import_examples(database, encoder, tmp_path / "examples.csv")


def train_after_cooldown(database, encoder):
    with database.transaction() as session:
        session.execute(update(ClassifierVersion).values(created_at=ClassifierVersion.created_at - timedelta(hours=1)))
    return train_if_stale(database, encoder)


def category_of(database, encoder, text):
    return load_classifier(database, encoder).classify(read_questions(encoder, [RawQuestion(text)]))[0].category


def review(database, text, category, ticket_id=None):
    with database.transaction() as session:
        learn_from_reviews(session, [ReviewedTicket(ticket_id or uuid4(), text, category)])


def save(database, article):
    with database.transaction() as session:
        add_versions(session, changes_to(current_articles(session), [article]))


def test_nothing_is_trained_or_loaded_again_while_nothing_changes(database, encoder):
    first = load_classifier(database, encoder)
    assert not train_after_cooldown(database, encoder)
    assert load_classifier(database, encoder, first) is first


def test_a_correction_outweighs_the_import_and_is_announced(database, encoder):
    before = load_classifier(database, encoder)
    with database.transaction() as session:
        generation = installation(session).generation
    review(database, "Is delivery free?", "refunds")
    assert train_after_cooldown(database, encoder)
    assert category_of(database, encoder, "Is delivery free?") == "refunds"
    assert load_classifier(database, encoder, before).version > before.version
    with database.transaction() as session:
        assert installation(session).generation > generation


def test_a_ticket_keeps_only_its_last_decision_and_is_forgotten_with_its_example(database, encoder):
    ticket, text = uuid4(), "The courier lost my parcel"
    for category in ("shipping", "refunds"):
        review(database, text, category, ticket)
        assert train_after_cooldown(database, encoder)
        assert category_of(database, encoder, text) == category
    with database.transaction() as session:
        assert session.execute(delete(Example).where(Example.ticket_id == ticket)).rowcount == 1
    assert train_after_cooldown(database, encoder)
    assert category_of(database, encoder, text) == "shipping"


def test_training_again_embeds_only_new_examples(database, encoder):
    review(database, "My refund never came", "refunds")
    watched = RecordingEncoder(encoder)
    assert train_after_cooldown(database, watched)
    assert "My refund never came" in watched.texts
    assert "Is delivery free?" not in watched.texts


def test_another_encoder_gets_none_of_the_old_weights_or_vectors(database, encoder):
    other = RecordingEncoder(encoder, "another")
    assert load_classifier(database, other, load_classifier(database, encoder)).version is None
    assert train_if_stale(database, other)
    assert "Is delivery free?" in other.texts
    assert category_of(database, other, "Where is my order?") == "shipping"


def test_old_versions_stay_but_only_the_newest_has_weights_and_they_hold_no_pickle_or_text(database, encoder):
    review(database, "Zanzibar parcel", "shipping")
    train_after_cooldown(database, encoder)
    with database.transaction() as session:
        old, new = session.scalars(select(ClassifierVersion.weights).order_by(ClassifierVersion.id))
    assert old is None
    arrays = dict(np.load(io.BytesIO(new), allow_pickle=False))
    assert {name for name, array in arrays.items() if array.dtype.kind not in "biuf"} == {"categories", "readable"}


def test_an_article_teaches_the_category_that_its_section_names(database, encoder):
    with database.transaction() as session:
        session.add(Category(name="Team B"))
    save(database, Article("pans", "Cleaning a cast iron pan", "Scrub off the rust and oil it.", section="team  b"))
    assert train_after_cooldown(database, encoder)
    assert category_of(database, encoder, "My skillet is rusty") == "Team B"


@pytest.mark.parametrize("filing", [{"section": "News"}, {"category": "refunds", "status": "internal"}])
def test_other_articles_cause_no_training(database, encoder, filing):
    save(database, Article("note", "A note", "Some text.", **filing))
    assert not train_after_cooldown(database, encoder)


def test_a_description_causes_training_and_a_policy_does_not(database, encoder):
    for values, trains in (({"policy": "auto"}, False), ({"description": "Money"}, True)):
        with database.transaction() as session:
            session.execute(update(Category).values(**values))
        assert train_after_cooldown(database, encoder) is trains


def test_training_waits_for_its_cooldown_and_for_another_trainer(database, encoder):
    review(database, "My refund never came", "refunds")
    with database.transaction() as session:
        session.execute(update(ClassifierVersion).values(training_seconds=10))
    assert not train_if_stale(database, encoder)
    with database.exclusively(TRAINING_LOCK):
        assert not train_after_cooldown(database, encoder)
    assert train_if_stale(database, encoder)


@pytest.mark.parametrize("seconds", [0.1, 5, 10, 16])
def test_the_cooldown_leaves_half_a_core_free_and_a_correction_live_within_a_minute(seconds):
    assert seconds <= cooldown_after(seconds).total_seconds() <= 55 - 2 * seconds
