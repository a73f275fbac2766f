"""An undo reverts every effect of its decision, and replying to spam or reopening it clears the same things."""

import json

import pytest

from tests.support.console import Console
from tests.support.mails import mail
from tests.support.shop import REFUND
from web.base.wording import OUT_OF_SCOPE

ACTS = {
    "approve": ("send", {"text": "My own words"}),
    "approve under another category": ("send", {"text": "My own words", "category": "shipping"}),
    "approve as out of scope": ("send", {"text": "My own words", "category": OUT_OF_SCOPE}),
    "close under another category": ("close", {"category": "shipping"}),
    "close as out of scope": ("close", {"category": OUT_OF_SCOPE}),
    "block": ("spam", {"block": True}),
}


def side_effects(desk):
    """Reads everything that a decision can change besides the status."""
    queries = (
        "SELECT array_agg((text, category)::text) FROM examples WHERE ticket_id IS NOT NULL",
        "SELECT array_agg((verdict, answer)::text) FROM reviews",
        "SELECT array_agg(pattern) FROM rules",
        "SELECT array_agg((status, category, confidence, priority, spam, waiting_since, due_at)::text) FROM tickets",
    )
    return [desk.value(query) for query in queries]


@pytest.mark.parametrize("carried_out", [False, True])
@pytest.mark.parametrize("act", ACTS)
def test_an_undo_leaves_no_trace(desk, console, act, carried_out):
    ticket = desk.ask(REFUND)
    before, (route, fields) = side_effects(desk), ACTS[act]
    console.act(ticket, route, **fields)
    if carried_out:
        desk.run()
    assert side_effects(desk)[:3] != before[:3]
    console.act(ticket, "undo")
    desk.work()
    assert side_effects(desk) == before


def test_an_undo_keeps_what_an_earlier_act_taught(desk, console):
    ticket = desk.ask(REFUND)
    console.act(ticket, "redraft", category="shipping")
    desk.work()
    before = side_effects(desk)
    console.act(ticket, "close", category="complaints")
    desk.work()
    console.act(ticket, "undo")
    desk.work()
    assert side_effects(desk) == before and "shipping" in before[0][0]


def test_undoing_spam_leaves_a_block_that_it_did_not_make(desk, console):
    first, second = desk.ask(REFUND), desk.ask(REFUND)
    console.act(first, "spam", block=True)
    console.act(second, "spam", block=True)
    console.act(second, "undo")
    assert desk.count("rules") == 1


@pytest.mark.parametrize(("act", "fields"), [("send", {"text": "Sorry, that was our mistake."}), ("undo", {})])
@pytest.mark.parametrize("on_a_later_ticket", [False, True])
def test_replying_to_a_blocked_sender_or_reopening_clears_the_spam_wholly(
    desk, console, act, fields, on_a_later_ticket
):
    ticket = desk.ask(REFUND)
    console.act(ticket, "spam", block=True)
    desk.work()
    ticket = desk.ask(REFUND) if on_a_later_ticket else ticket
    assert desk.ticket(ticket)["spam"]
    console.act(ticket, act, **fields)
    desk.work()
    assert (desk.ticket(ticket)["spam"], desk.count("rules")) == (False, 0)
    assert desk.count(f"examples WHERE ticket_id = '{ticket}'") == 0
    assert desk.status(desk.ask(REFUND)) == "review"


def test_undoing_a_reply_to_a_blocked_sender_blocks_them_again(desk, console):
    ticket = desk.ask(REFUND)
    console.act(ticket, "spam", block=True)
    desk.work()
    before = side_effects(desk)
    console.act(ticket, "send", text="A slip")
    console.act(ticket, "undo")
    desk.work()
    assert (side_effects(desk)[:3], desk.ticket(ticket)["spam"]) == (before[:3], True)


def test_a_stale_page_neither_snoozes_an_unread_message_nor_takes_a_colleagues_ticket(desk, console):
    ticket = desk.ask(REFUND, "c")
    seen, assign = desk.ticket(ticket)["revision"], console.form(f"/tickets/{ticket}", 'aria-label="Assignee"')
    desk.ask("It is urgent now", "c")
    assert console.post(f"/tickets/{ticket}/snooze", until="hour", revision=seen).status_code == 409
    ben = Console(desk, "Ben")
    ben.act(ticket, "assign", to=ben.user.id)
    assert console.post(f"/tickets/{ticket}/assign", **assign | {"to": console.user.id}).status_code == 409


@pytest.mark.parametrize("then", ["the customer writes", "a redraft"])
def test_a_reply_undone_before_a_worker_ran_is_kept(desk, console, then):
    ticket = desk.ask(REFUND, "c")
    console.act(ticket, "send", text="My long and careful answer")
    console.act(ticket, "undo")
    desk.work()
    if then == "a redraft":
        console.act(ticket, "redraft")
    else:
        desk.write("One more thing", "c")
    desk.work()
    assert "My long and careful answer" in console.get(f"/tickets/{ticket}").text


def test_reopening_spam_lifts_the_block_that_another_ticket_made(desk, console):
    first, second = desk.ask(REFUND), desk.ask(REFUND)
    console.act(first, "spam", block=True)
    console.act(second, "spam")
    desk.work()
    desk.sql("UPDATE events SET created_at = created_at - interval '2 days'")
    console.act(second, "undo")
    desk.work()
    assert desk.status(desk.ask(REFUND)) == "review"


def test_a_rerun_unblocks_nobody(desk, console, receiver):
    failed, later = desk.ask(REFUND), desk.ask(REFUND)
    receiver.script.append(410)
    desk.decide(failed)
    desk.work()
    console.act(later, "spam", block=True)
    desk.work()
    desk.call("POST", "/reruns")
    assert desk.count("rules") == 1


def test_an_undo_takes_back_the_choice_of_address(desk, console):
    ticket = desk.mail(mail(REFUND))
    desk.work()
    desk.sql(
        "UPDATE tickets SET route = route || CAST(:more AS jsonb)", more=json.dumps({"reply_to": ["x@example.net"]})
    )
    console.act(ticket, "send", text="Hello", to="x@example.net")
    console.act(ticket, "undo")
    assert desk.value("SELECT route ->> 'to' FROM tickets") is None
