"""Memory, look-ups and actions are only for a requester whom something has verified."""

import pytest

from tests.support.console import Console
from tests.support.mails import GENUINE, mail
from tests.support.orders import REFUND_40

CRACKED = "My teapot from order ZX-48213 arrived cracked, and I want a refund."
AGAIN = "As I told you, I want the refund for my cracked teapot."


def last_draft(model):
    return [request for request in model.requests if not request.is_triage][-1]


@pytest.mark.actions
def test_unverified_mail_gets_no_memory_or_tool_until_staff_confirm_it(orders, desk_with, model):
    desk = desk_with(model=model)
    console, earlier = Console(desk), desk.ask(CRACKED)
    ticket = desk.mail(mail(AGAIN))
    desk.work()
    assert "ZX-48213" not in last_draft(model).prompt and not last_draft(model).tools
    assert [desk.ticket(one)["messages"][0]["verified_by"] for one in (earlier, ticket)] == ["signature", None]
    assert "Not verified" in console.get(f"/tickets/{ticket}").text
    lookup = {"tool": "order", "arguments": {"order": "A-1001"}}
    assert desk.call("POST", f"/tickets/{ticket}/lookups", lookup).status_code == 409
    assert desk.decide(ticket, text="Refunded.", call=REFUND_40).status_code == 409
    assert orders.requests == []

    console.act(ticket, "verify")
    desk.decide(ticket, "redraft")
    desk.work()
    assert "ZX-48213" in last_draft(model).prompt and "order" in last_draft(model).tools
    assert desk.ticket(ticket)["messages"][0]["verified_by"] == "staff"


def test_an_unverified_follow_up_does_not_inherit_the_threads_proof(desk_with, model):
    desk = desk_with(model=model)
    desk.ask(CRACKED)
    ticket = desk.mail(mail("How do I get a refund?", id="<1@example.com>", authentication_results=GENUINE))
    desk.work()
    seen = desk.ticket(ticket)
    assert desk.mail(mail(AGAIN, in_reply_to="<1@example.com>")) == ticket
    desk.work()
    assert (seen["verified"], desk.ticket(ticket)["verified"]) == (True, False)
    assert "ZX-48213" not in last_draft(model).prompt
    assert desk.call("POST", f"/tickets/{ticket}/verification", {"revision": seen["revision"]}).status_code == 409


def test_neither_side_of_an_unverified_conversation_is_remembered_for_the_real_customer(desk_with, model):
    desk = desk_with(model=model)
    ticket = desk.mail(mail(CRACKED))
    desk.work()
    desk.decide(ticket, text="The refund for your cracked teapot has the number RF-777.")
    desk.run()
    desk.sql("UPDATE outbox SET channel = 'polling'")
    desk.ask(AGAIN)
    desk.decide(desk.ask(AGAIN), "redraft")
    desk.work()
    assert desk.status(ticket) == "answered"
    assert "ZX-48213" not in last_draft(model).prompt and "RF-777" not in last_draft(model).prompt
