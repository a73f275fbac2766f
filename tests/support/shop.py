"""A shop just large enough for each way through the graph."""

import csv

from sqlalchemy import insert, select

from ticket_agent.assistant.policy import set_policy
from ticket_agent.knowledge.importing.importer import import_articles
from ticket_agent.knowledge.triage.examples import import_examples
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.models.base import Base
from ticket_agent.storage.models.triage import Example

ARTICLES = {
    "delivery-time": (
        "How long does delivery take?",
        "Delivery takes 3 to 5 working days. You get a tracking link when the parcel leaves our warehouse.",
    ),
    "refunds": (
        "How do I get a refund?",
        "Send the item back within 30 days, and the refund goes to the card that you paid with.",
    ),
    "password": (
        "How do I reset my password?",
        "Choose Forgot password on the sign-in page, and follow the link in the e-mail to set a new password.",
    ),
}
EXAMPLES = {
    "shipping": [
        "How long does delivery take?",
        "When will my parcel arrive",
        "how many days for shipping",
        "What is your delivery time?",
        "Is shipping quick?",
    ],
    "refunds": [
        "How do I get a refund?",
        "I want my money back",
        "please refund my purchase",
        "Can I have a refund for this?",
        "refund to my card",
    ],
    "complaints": [
        "I will take you to court",
        "My lawyer will be in touch about this",
        "I want to make a formal complaint",
        "Your staff were rude and I am complaining",
        "this is a disgrace, I will sue",
    ],
}
# One question for each policy, and one that no article answers.
SHIPPING = "How long does delivery take?"
REFUND = "How do I get a refund?"
COMPLAINT = "I want to make a formal complaint"
UNANSWERABLE = "Which planet has the most moons?"


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def load_articles(database, settings, encoder, articles=ARTICLES):
    rows = [(name, *article) for name, article in articles.items()]
    import_articles(
        database, settings, encoder, write_csv(settings.home / "articles.csv", ["id", "title", "body"], rows)
    )


def load_shop(database, settings, encoder):
    """Shipping replies are sent automatically, refunds are reviewed, and complaints go to a person."""
    load_articles(database, settings, encoder)
    _teach(database, settings, encoder)
    with database.transaction() as session:
        set_policy(session, COMMAND_LINE, "shipping", "auto", 0.3)
        set_policy(session, COMMAND_LINE, "complaints", "person")


_taught = {}


def _teach(database, settings, encoder):
    """Training takes half a second and has one result, so later tests get a copy of the first one's rows."""
    tables = ("categories", "examples", "classifier_versions")
    if encoder.name not in _taught:
        rows = [(text, category) for category, texts in EXAMPLES.items() for text in texts]
        import_examples(database, encoder, write_csv(settings.home / "examples.csv", ["text", "category"], rows))
        with database.reading() as session:
            _taught[encoder.name] = {
                table: [*map(dict, session.execute(select(Base.metadata.tables[table])).mappings())] for table in tables
            }
        return
    with database.transaction() as session:
        if session.scalar(select(Example.id).limit(1)) is None:
            for table, rows in _taught[encoder.name].items():
                session.execute(
                    insert(Base.metadata.tables[table]),
                    [{name: row[name] for name in row if name != "id"} for row in rows],
                )
