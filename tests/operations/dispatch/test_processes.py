"""Real Celery workers under `ticket-agent up`, with things going wrong."""

import csv
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.chat_model import Reply
from tests.support.live import live_installation
from tests.support.public_data import PUBLIC_DATA
from tests.support.shop import SHIPPING, load_articles, load_shop
from tests.support.waiting import wait_for
from ticket_agent.assistant.policy import load_policies, set_policy
from ticket_agent.storage.accounts.roles import COMMAND_LINE

BANKING = PUBLIC_DATA / "banking77"


def settled(live):
    return not live.tickets("queued") and not live.tickets("sending")


@pytest.mark.skipif(not BANKING.is_dir(), reason="the banking77 data is not beside this checkout")
def test_a_thousand_real_tickets_survive_a_killed_worker_and_an_emptied_broker(
    settings, database, encoder, receiver, model, tmp_path
):
    model.default = Reply(delay=0.5)
    with (BANKING / "test.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)][::3][:1000]
    # A tenth of the examples is enough for both outcomes. Embedding all of them would take most of this test's time.
    with (BANKING / "train.csv").open(encoding="utf-8") as whole, (tmp_path / "train.csv").open("w") as tenth:
        csv.writer(tenth).writerows([*csv.reader(whole)][::10])
    with live_installation(settings, database, receiver, model, lease_seconds=4) as live:
        assert live.up.cli("examples", "import", tmp_path / "train.csv").returncode == 0
        with database.transaction() as session:
            topics = {name: name.replace("_", " ") for name in load_policies(session).categories}
            for name in topics:
                set_policy(session, COMMAND_LINE, name, "auto", 0.8)
        articles = {name: (topic, f"Our app has a page on {topic}.") for name, topic in topics.items()}
        load_articles(database, settings, encoder, articles)

        def post(number):
            if number == 400:
                wait_for(lambda: model.in_flight > 5)
                for worker in live.up.pids("worker"):
                    os.kill(worker, signal.SIGKILL)
            if number in (450, 999):
                redis.Redis.from_url(settings.redis_url).flushdb()
            return live.write(texts[number], customer={"id": number})

        with ThreadPoolExecutor(4) as pool:
            accepted = list(pool.map(post, range(len(texts))))
        wait_for(lambda: settled(live), 180)
        statuses = {ticket["id"]: ticket["status"] for ticket in live.tickets()}

    replies = Counter(ticket for ticket, _ in {(post.data["ticket"], post.id) for post in receiver.posts})
    outcomes = Counter((statuses[ticket], replies[ticket]) for ticket in accepted)
    print(outcomes)
    assert (set(outcomes), len(statuses)) == ({("review", 0), ("answered", 1)}, 1000)


def test_a_worker_outlasts_its_lease_and_goes_on_without_redis(settings, database, encoder, receiver, model, servers):
    load_shop(database, settings, encoder)
    with live_installation(settings, database, receiver, model, lease_seconds=1, workers=1) as live:
        model.default = Reply(delay=3)
        slow = live.write(SHIPPING)
        wait_for(lambda: live.status(slow) == "answered")
        assert len(model.requests) == 1

        model.default = Reply()
        servers.kill("valkey")
        without_broker = live.write(SHIPPING)
        wait_for(lambda: live.status(without_broker) == "answered")

        servers.restart("postgres")
        after_crash = live.write(SHIPPING)
        wait_for(lambda: live.status(after_crash) == "answered")
        assert len(receiver.posts) == 3
