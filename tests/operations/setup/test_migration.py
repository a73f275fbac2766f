import pytest
from alembic import command
from sqlalchemy import text

from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import _config

# Each article's versions, as a status and who saved it.
HISTORIES = {
    "untouched": [("published", "command line")],
    "hidden": [("published", "command line"), ("internal", "rita@example.org"), ("internal", "command line")],
    "shown": [("internal", "command line"), ("published", "rita@example.org"), ("withdrawn", "command line")],
    "released": [("draft", "command line"), ("published", "command line")],
}
VERSION = text("""
    INSERT INTO article_versions (article_id, version, title, text, status, digest)
    VALUES (:id, :version, 'T', 'B', :status, 'd')
""")
EVENT = text("""
    INSERT INTO events (kind, actor, detail)
    VALUES ('article_saved', :actor, jsonb_build_object('article', CAST(:id AS text), 'version', CAST(:version AS int)))
""")


TICKET = text("""
    INSERT INTO tickets (id, channel, customer_key, customer, subject, status, revision, asked_revision,
        settled_revision, needs_person, priority, taken_over, spam, escalated, told_to_wait, seen_by_staff, was_late,
        was_reopened, input_tokens, output_tokens)
    VALUES (gen_random_uuid(), 'email', 'ana', '{}', '', 'closed', 1, 1, 1, false, 'normal', false, false, false, false,
        false, false, false, 0, 0)
    RETURNING id
""")
MESSAGE = text("""
    INSERT INTO messages (ticket_id, revision, author, kind, actor, delivery_key, text, has_original)
    VALUES (:ticket, 1, :author, :kind, :actor, :key, :text, true)
""")
# Each ticket's mails, as their author, kind, actor, delivery key and text.
TICKETS = [
    [
        ("customer", "message", None, None, "imported question"),
        ("staff", "message", "rita@example.org", None, "imported answer"),
        ("customer", "message", None, "mail:1", "live follow-up"),
        ("staff", "message", "rita@example.org by mail", None, "live answer"),
    ],
    [("customer", "auto_reply", None, None, "live automatic reply")],
]


@pytest.fixture
def old(servers, tmp_path):
    """A connection to a database from before the migration."""
    with servers.fresh_settings(tmp_path, migrated=False) as settings:
        database = Database(settings)
        with database.engine.begin() as connection:
            upgrade(connection, "0011")
            yield connection
        database.close()


def upgrade(connection, revision):
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


def test_an_upgrade_finds_the_statuses_that_staff_chose(old):
    for id, history in HISTORIES.items():
        old.execute(text("INSERT INTO articles VALUES (:id, :count)"), {"id": id, "count": len(history)})
        for version, (status, actor) in enumerate(history, 1):
            for statement in (VERSION, EVENT):
                old.execute(statement, {"id": id, "version": version, "status": status, "actor": actor})
    upgrade(old, "0014")
    assert set(old.execute(text("SELECT id, source_status, status_by_staff FROM articles"))) == {
        ("untouched", "published", False),
        ("hidden", "published", True),
        ("shown", "internal", True),
        ("released", "published", False),
    }


def test_an_upgrade_finds_the_mail_that_was_imported(old):
    for mails in TICKETS:
        ticket = old.scalar(TICKET)
        for mail in mails:
            old.execute(
                MESSAGE, dict(zip(("author", "kind", "actor", "key", "text"), mail, strict=True), ticket=ticket)
            )
    upgrade(old, "0014")
    imported = old.scalars(text("SELECT text FROM messages JOIN imported_messages ON id = message_id ORDER BY id"))
    assert imported.all() == ["imported question", "imported answer"]
