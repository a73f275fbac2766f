"""A large installation: tickets that really went through the product, copied until there are enough."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import httpx
from sqlalchemy import text

from bench import catalogue
from tests.support.api import Api
from tests.support.installation import Installation
from tests.support.waiting import wait_for
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.knowledge.saving import save_articles
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.storage.database import Database

ORIGINALS = 600
REVIEWED = list(catalogue.TOPICS)[:5]
COPIES = "customer_key LIKE 'email:c%-%@example.com' AND channel = 'webhook'"
# The tables that are copied, each with the column that names the ticket.
COPIED = {"tickets": "id"} | dict.fromkeys(["messages", "ticket_words", "events", "outbox", "reviews"], "ticket_id")
HISTORY = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
NEW_VALUES = {
    "customer_key": "'email:' || copy.customer",
    "customer": "jsonb_build_object('email', copy.customer)",
    "delivery_key": "copy.id || ' ' || source.id",
    "key": "copy.id || ' ' || source.id",
    "audience": "NULL",
    "waiting_since": "now() - copy.age / 100",
    "due_at": "now() + interval '1 day' - copy.age / 100",
}
TIMES = ("created_at", "decided_at", "first_reply_at")


@dataclass
class Shop:
    up: Installation
    api: Api
    database: Database
    scratch: Path

    def value(self, query, **values):
        with self.database.transaction() as session:
            return session.scalar(text(query), values)

    def waiting_ticket(self):
        """A copy in review that nobody has touched."""
        untouched = f"status = 'review' AND revision = 2 AND draft IS NOT NULL AND {COPIES}"
        return self.value(f"SELECT id::text FROM tickets WHERE {untouched} ORDER BY random() LIMIT 1")

    def cited_article(self):
        """One that has not been changed yet, and on which replies relied."""
        cited = "SELECT cited->0->>'article' AS id, count(*) FROM outbox WHERE kind = 'reply' GROUP BY 1"
        return self.value(
            f"SELECT id FROM ({cited}) cited JOIN articles USING (id) WHERE version = 1 ORDER BY random() LIMIT 1"
        )

    def hold_sending(self):
        """As after a restore. Earlier releases' marks go, so that the next has every open ticket to mark."""
        with self.database.transaction() as session:
            session.execute(text("UPDATE messages SET caution = NULL WHERE caution ->> 'code' = 'restored'"))
            session.execute(text("UPDATE installation SET held = true"))

    def forget_going_live(self):
        with self.database.transaction() as session:
            session.execute(text("UPDATE messages SET caution = NULL WHERE caution ->> 'code' = 'from_shadow_mode'"))
            unmarked = "review_reason = review_reason #> '{data,reasons,-1}', revision = revision - 1"
            session.execute(text(f"UPDATE tickets SET {unmarked} WHERE status = 'review'"))

    def wait_until_idle(self):
        busy = "SELECT EXISTS (SELECT FROM runs) OR EXISTS (SELECT FROM forks WHERE status = 'running')"
        wait_for(lambda: not self.value(f"{busy} OR EXISTS (SELECT FROM tickets WHERE status = 'sending')"), 600)


def make_originals(shop):
    """Of the reviewed categories' drafts, half are decided, and a third of those with other words."""
    for category in REVIEWED:
        shop.api.call("PUT", f"/categories/{category}/policy", {"policy": "review"}).raise_for_status()
    for number, question in enumerate(catalogue.tickets(ORIGINALS, seed=1)):
        shop.api.write(question, customer={"email": f"original-{number}@example.com"})
    shop.wait_until_idle()
    for ticket, reworded in zip(shop.api.tickets("review")[::2], itertools.cycle([False, False, True])):
        shop.api.decide(ticket["id"], **{"text": "Please ask in one of our shops."} if reworded else {})
    shop.wait_until_idle()


def add_articles(shop, count):
    """Past the first thousand they are about other products, which no ticket asks about."""
    names = (
        "".join(parts)
        for parts in itertools.product(["zor", "vel", "quin", "bra", "dul", "mek", "tof", "yar"], repeat=4)
    )
    more = catalogue.articles(count - 1000, names=names, prefix="other")
    settings = shop.up.settings
    save_articles(shop.database, load_encoder(settings), ChromaIndex(settings), more)


def grow(shop, size):
    """Over 90 days, a tenth in review, three tickets a customer. Those and the newest get their history too."""
    with shop.database.transaction() as session:
        session.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        wanted = {"originals": ORIGINALS, "count": size - session.scalar(text("SELECT count(*) FROM tickets"))}
        session.execute(text(PLAN), wanted)
        for table, link in COPIED.items():
            _copy(session, table, link, "copy.id", f"source.{link} = copy.original")
        for table in HISTORY:
            _copy(
                session,
                table,
                "thread_id",
                "copy.id::text",
                "source.thread_id = copy.original::text AND copy.has_history",
            )
    with shop.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


PLAN = """
CREATE TEMPORARY TABLE copy ON COMMIT DROP AS
WITH originals AS (
    SELECT array_agg(id) FILTER (WHERE status = 'review') AS waiting, array_agg(id) FILTER (WHERE status = 'answered') AS done
    FROM (SELECT id, status FROM tickets ORDER BY number LIMIT :originals) first
)
SELECT n, gen_random_uuid() AS id, 'c' || (n / 3) || '-' || CAST(:count AS integer) || '@example.com' AS customer,
    interval '90 days' * (1 - CAST(n AS float) / :count) AS age, n % 10 = 0 OR n > :count - 1500 AS has_history,
    CASE WHEN n % 10 = 0 THEN waiting[1 + n / 10 % cardinality(waiting)] ELSE done[1 + n % cardinality(done)] END AS original
FROM originals, generate_series(1, CAST(:count AS integer)) n
"""  # noqa: E501


def _copy(session, table, link, new_link, join):
    own = "SELECT column_name FROM information_schema.columns WHERE table_name = :table AND is_identity = 'NO'"
    changed = NEW_VALUES | {name: f"source.{name} - copy.age" for name in TIMES} | {link: new_link}
    if table == "outbox":
        changed["customer_key"] = "NULL"
    names = session.scalars(text(own), {"table": table}).all()
    values = ", ".join(changed.get(name, f'source."{name}"') for name in names)
    columns, order = ", ".join(f'"{name}"' for name in names), ", source.id" * (table in ("messages", "events"))
    session.execute(
        text(
            f"INSERT INTO {table} ({columns}) SELECT {values} FROM copy JOIN {table} source ON {join} ORDER BY n{order}"
        )
    )


def connect(up, secret, token, scratch):
    return Shop(up, Api(httpx.Client(base_url=up.url, timeout=300), token, secret), Database(up.settings), scratch)
