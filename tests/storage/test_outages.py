"""A database that is silent, busy or cut off is an outage, and never the fault of the work that met it."""

import asyncio
import json
import time
from contextlib import closing

import pytest
from sqlalchemy import exc, literal, select, text

from tests.support.relay import Relay
from tests.support.waiting import wait_for
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import Database
from ticket_agent.tickets.incoming import Submission, parse_message
from ticket_agent.tickets.intake import accept

SLOW_INSERTS = """
    CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.5); RETURN new; END $$;
    CREATE TRIGGER slowly BEFORE INSERT ON runs FOR EACH ROW EXECUTE FUNCTION slowly()
"""


@pytest.fixture
def relay(settings):
    with closing(Relay(settings.database_url)) as opened:
        yield opened


@pytest.fixture
def relayed(settings, relay):
    with closing(Database(settings.model_copy(update={"database_url": relay.url}), answer_seconds=3)) as database:
        yield database


def ask(database, query):
    with database.transaction() as session:
        return session.scalar(query)


def test_a_silent_connection_is_given_up_and_replaced(relay, relayed):
    relay.go_silent_at("anyone there")
    with pytest.raises(DATABASE_UNREACHABLE):
        ask(relayed, select(literal("anyone there")))
    assert ask(relayed, select(literal("anyone there"))) == "anyone there"


def test_a_message_whose_answer_is_lost_is_stored_once(database, relay, relayed):
    with database.transaction() as session:
        session.execute(text(SLOW_INSERTS))
    relay.lose_the_answer_to("Where is it")
    message, _ = parse_message(json.dumps({"customer": {"id": "ana"}, "text": "Where is it?"}).encode())

    [receipt] = accept(relayed, [Submission(message, "api")])

    wait_for(lambda: not ask(database, text("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")))
    assert ask(database, text("SELECT array_agg(id) FROM tickets")) == [receipt.ticket_id]


def test_a_transaction_that_was_ended_for_idling_is_an_outage(database):
    with pytest.raises(DATABASE_UNREACHABLE), database.transaction() as session:
        session.execute(text("SET LOCAL idle_in_transaction_session_timeout = '50ms'"))
        time.sleep(0.5)
        session.execute(select(1))
    assert ask(database, select(1)) == 1


def test_a_full_pool_fails_a_batch_once_and_not_item_by_item():
    calls = []

    def find_the_pool_full(items):
        calls.append(items)
        raise exc.TimeoutError

    async def hand_in():
        batcher = Batcher(find_the_pool_full)
        return await asyncio.gather(*map(batcher, range(3)), return_exceptions=True)

    assert [type(error) for error in asyncio.run(hand_in())] == [exc.TimeoutError] * 3
    assert calls == [[0, 1, 2]]
