"""A caller is told of any part of a request that had no effect."""

import pytest

from tests.support.orders import REFUND_40
from tests.support.shop import REFUND
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token

MESSAGE = {"customer": {"id": "7", "email": "ana@example.com"}, "subject": "Refund", "text": REFUND}


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Another"},
        {"subject": "Another"},
        {"conversation": "c"},
        {"customer": {"id": "7", "email": "b@x.example"}},
    ],
)
def test_a_webhook_id_that_comes_again_with_another_message_is_refused(desk, change):
    first = desk.webhook(MESSAGE, "one")
    repeat, other = desk.webhook(dict(reversed(MESSAGE.items())), "one"), desk.webhook(MESSAGE | change, "one")
    assert (repeat.status_code, repeat.json(), other.status_code) == (202, first.json(), 422)
    assert "webhook-id was already used" in other.text and desk.count("messages") == 1


def test_each_token_has_keys_of_its_own(desk):
    with desk.database.transaction() as session:
        tokens = [create_token(session, COMMAND_LINE, name, "submitter") for name in ("shop", "app")]

    def submit(token, text):
        headers = {"authorization": f"Bearer {token}", "idempotency-key": "1"}
        return desk.http.post("/api/v1/tickets", json=MESSAGE | {"text": text}, headers=headers)

    ids = [submit(token, token[-4:]).json()["id"] for token in tokens * 2]
    assert (ids[:2], len(set(ids))) == (ids[2:], 2)
    assert submit(tokens[0], "Another").status_code == 422


def test_unknown_fields_are_accepted_and_named(desk):
    body = MESSAGE | {"attachments": [], "conversation_id": 4, "customer": {"id": "7", "phone": "1"}}
    for answer in (desk.webhook(body), desk.call("POST", "/tickets", body)):
        assert answer.status_code == 202
        assert answer.json()["ignored"] == ["attachments", "conversation_id", "customer.phone"]
    assert desk.webhook(MESSAGE).json().keys() == {"id"}


def test_a_decision_drops_nothing_silently(orders, desk_with):
    desk = desk_with()
    ticket = desk.ask(REFUND)
    assert "takes no text" in desk.decide(ticket, "close", text="Goodbye").text
    assert desk.decide(ticket, "close", call=REFUND_40).status_code == 422
    assert desk.status(ticket) == "review"
    assert desk.decide(ticket, "redraft", text="Unused").json()["ignored"] == ["text"]
    desk.work()
    assert "ignored" not in desk.decide(ticket).json()


def test_close_with_an_empty_text_still_closes(desk):
    assert desk.decide(desk.ask(REFUND), "close", text="").status_code == 202
