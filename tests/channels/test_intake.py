"""Guarantee 1: accepted means stored, a repeat changes nothing, and a refusal stores nothing."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import text
from standardwebhooks import Webhook

from tests.support.api import ANA
from tests.support.waiting import wait_for
from ticket_agent.tickets import intake
from ticket_agent.tickets.incoming import IncomingMessage, Submission
from web.base.middleware import LARGEST_BODY

MESSAGE = {"conversation": "c-17", "customer": ANA, "subject": "Late order", "text": "Where is it?"}


@pytest.fixture
def desk(desk_with):
    return desk_with(shop=False)


def stored(desk):
    return desk.count("tickets"), desk.count("messages"), desk.count("runs")


def test_the_message_and_its_run_are_stored_before_the_answer(desk):
    answer = desk.webhook(MESSAGE)
    assert (answer.status_code, stored(desk)) == (202, (1, 1, 1))
    found = desk.ticket(answer.json()["id"])
    assert (found["status"], found["subject"], found["messages"][0]["text"]) == ("queued", "Late order", "Where is it?")


def test_a_commit_that_fails_is_not_acknowledged(desk):
    with desk.database.transaction() as session:
        session.execute(
            text("""
                CREATE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON runs INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION disk_full()
            """)
        )
    assert (desk.webhook(MESSAGE).status_code, stored(desk)) == (503, (0, 0, 0))


def test_tickets_are_accepted_without_the_broker_and_refused_without_the_database(desk, servers):
    servers.kill("valkey")
    assert desk.webhook(MESSAGE).status_code == 202
    servers.kill("postgres")
    assert desk.webhook(MESSAGE).status_code == 503
    servers.restart("postgres")
    assert (desk.webhook(MESSAGE).status_code, stored(desk)) == (202, (1, 2, 1))


def test_a_repeated_delivery_changes_nothing(desk):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: desk.webhook(MESSAGE, "same"), range(8)))
    (ticket,) = {answer.json()["id"] for answer in answers}
    desk.work()
    before = desk.ticket(ticket)
    assert desk.webhook(MESSAGE, "same").json() == {"id": ticket}
    assert (desk.ticket(ticket), stored(desk)) == (before, (1, 1, 0))


def test_processes_that_race_agree_on_one_ticket(desk):
    message = IncomingMessage.model_validate(MESSAGE)
    batches = [[Submission(message, "webhook", f"key {n % 3}")] for n in range(9)]
    with ThreadPoolExecutor(9) as pool:
        receipts = list(pool.map(lambda batch: intake.accept(desk.database, batch)[0], batches))
    assert (len({receipt.ticket_id for receipt in receipts}), stored(desk)) == (1, (1, 3, 1))


def test_a_message_for_a_locked_ticket_waits_and_holds_up_no_other(desk):
    def someone_waits():
        with desk.database.reading() as session:
            return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    desk.webhook(MESSAGE)
    with ThreadPoolExecutor(2) as pool:
        with desk.database.transaction() as frozen:
            frozen.execute(text("SELECT id FROM tickets FOR UPDATE"))
            follow_up = pool.submit(desk.webhook, MESSAGE | {"text": "Hello?"})
            wait_for(someone_waits)
            assert pool.submit(desk.webhook, MESSAGE | {"conversation": "c-18"}).result(10).status_code == 202
            assert not follow_up.done()
        assert follow_up.result().status_code == 202
    assert stored(desk) == (2, 3, 2)


def test_an_idempotency_key_is_for_one_message(desk):
    def post(message):
        return desk.http.post("/api/v1/tickets", json=message, headers=desk.auth | {"idempotency-key": "k"})

    assert post(MESSAGE).json() == post(MESSAGE).json()
    assert post(MESSAGE | {"text": "Another"}).status_code == 422
    assert stored(desk) == (1, 1, 1)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (ANA, {"email": " Ana@Example.com"}, True),
        (ANA, {"email": "ben@example.com"}, False),
        ({"id": 7, **ANA}, {"id": "7", "email": "new@example.com"}, True),
        ({"id": "7", **ANA}, {"id": "8", **ANA}, False),
        ({"id": "7", **ANA}, ANA, False),
        ({"id": "ana@example.com"}, ANA, False),
    ],
)
def test_a_conversation_continues_only_for_the_same_customer(desk, first, second, same):
    assert (desk.write("One", "c", first) == desk.write("Two", "c", second)) == same


def test_without_a_conversation_each_message_is_a_ticket(desk):
    assert len({desk.write("Hello", conversation) for conversation in (None, None, "", "")}) == 4


def test_nul_and_half_an_emoji_do_not_cost_a_ticket(desk):
    ticket = desk.ask("order\0 17 \ud83d 🙂", subject="a\0b", customer={"name": "A\0\ud83d", **ANA})
    found = desk.ticket(ticket)
    assert (found["status"], found["subject"], found["messages"][0]["text"]) == ("review", "ab", "order 17 \ufffd 🙂")


def test_bad_content_is_refused_with_its_cause(desk):
    for body, cause in [
        (b'{"text": ', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"text": "\xff"}', "UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"text": ' + b"9" * 100_000 + b"}", "not valid JSON"),
        (b"[]", "body"),
        (MESSAGE | {"text": " \0\n"}, "text: must not be empty"),
        (MESSAGE | {"text": 5}, "text"),
        (MESSAGE | {"customer": {}}, "needs an email, an id or both"),
        (MESSAGE | {"customer": {"email": "ana@example.com\r\nBcc: eve@example.org"}}, "e-mail address"),
        (MESSAGE | {"customer": {"id": "a\0"}}, "NUL"),
        (MESSAGE | {"conversation": "\ud83d"}, "surrogate"),
        (MESSAGE | {"conversation": "c" * 256}, "conversation"),
    ]:
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        for answer in (desk.webhook(raw), desk.http.post("/api/v1/tickets", content=raw, headers=desk.auth)):
            assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    assert stored(desk) == (0, 0, 0)


def test_the_longest_identifiers_fit_the_index(desk):
    wide = "".join(chr(0x20000 + 7 * n) for n in range(255))
    assert desk.ticket(desk.write("Hello", wide, {"id": wide[::-1]}))["conversation"] == wide


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length(desk):
    big = json.dumps(MESSAGE | {"text": "a" * LARGEST_BODY}).encode()
    for answer in (desk.webhook(big), desk.http.post("/api/v1/tickets", content=iter([big]), headers=desk.auth)):
        assert (answer.status_code, "1,048,576 bytes" in answer.json()["detail"]) == (413, True)
    assert stored(desk) == (0, 0, 0)


def test_only_a_fresh_signature_of_these_bytes_is_accepted(desk):
    body = json.dumps(MESSAGE).encode()

    def post(secret=desk.webhook_secret, age=0, content=body, prefix="", **changed):
        at = datetime.now(UTC) - timedelta(minutes=age)
        headers = {"webhook-id": "m", "webhook-timestamp": str(int(at.timestamp()))}
        headers["webhook-signature"] = prefix + Webhook(secret).sign("m", at, body)
        headers |= {f"webhook-{name}": value for name, value in changed.items()}
        return desk.http.post("/webhooks/tickets", content=content, headers=headers)

    for answer, cause in [
        (post(secret="whsec_" + "A" * 32), "No matching signature"),
        (post(content=body + b" "), "No matching signature"),
        (post(signature=b"v1,\xff"), "No matching signature"),
        (post(age=6), "too old"),
        (post(age=-6), "too new"),
        (post(timestamp="nan"), "Invalid"),
        (post(signature=""), "not signed"),
    ]:
        assert (answer.status_code, cause in answer.json()["detail"]) == (401, True), answer.text
    assert stored(desk) == (0, 0, 0)
    assert post(prefix="v1,b2xk ").status_code == 202


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=20),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "email", "name"]), inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(list(MESSAGE)), anything, max_size=2))
def test_any_json_is_stored_whole_or_refused_whole(desk, changes):
    before = desk.count("messages")
    status = desk.webhook(MESSAGE | changes).status_code
    assert (status, desk.count("messages") - before) in ((202, 1), (422, 0))
