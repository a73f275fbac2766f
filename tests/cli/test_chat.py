import re

import pytest

from tests.support.chat_model import Reply
from tests.support.cli import run_cli
from tests.support.live import live_installation
from tests.support.orders import ANNOUNCED, ASKS_FOR_REFUND, refunding_model
from tests.support.shop import SHIPPING, load_shop
from tests.support.stores import tables_holding
from tests.support.waiting import wait_for
from ticket_agent.review.insights.figures import read_figures

pytestmark = pytest.mark.actions


def test_a_chat_goes_through_the_pipeline_and_leaves_no_trace_outside_its_ticket(
    settings, database, encoder, receiver, model, orders
):
    load_shop(database, settings, encoder)
    model.script(Reply(word_delay=0.02))
    model.default = refunding_model
    with live_installation(settings, database, receiver, model, workers=1) as live:
        lines = f"{SHIPPING} I am quokka77.\n\n{ASKS_FOR_REFUND}\n"
        said = run_cli(settings, "chat", "--email", "ana@example.com", input=lines).stdout
        assert model.requests[0].body["stream"]
        assert re.search(r"Sorted into shipping.*Drafting from.*assistant> Delivery takes.*Would be sent", said, re.S)
        assert said.count("assistant") == 2, said
        assert f"{ANNOUNCED}\n  Proposed, and not run: refund" in said
        assert "Would wait for review: The action refund needs approval" in said

        model.default = Reply()
        resumed = run_cli(settings, "chat", said.split()[-1], input="How do I reset my password?\n").stdout
        assert "quokka77" in resumed and "quokka77" in model.requests[-1].prompt and "Forgot password" in resumed

        assert (orders.refunds, receiver.posts, live.tickets()) == ([], [], [])
        assert tables_holding(database, "refund").isdisjoint({"outbox", "reviews"})
        assert live.call("POST", "/backtests", {}).status_code == 422

        real = live.write(f"As I told you: {SHIPPING}")
        wait_for(lambda: receiver.posts)
        assert "quokka77" not in model.requests[-1].prompt
        assert "not a chat" in run_cli(settings, "chat", real, input="").stderr


def test_nothing_can_be_sent_or_done_for_a_test_and_it_counts_nowhere(orders, desk, console):
    ticket = desk.write(ASKS_FOR_REFUND)
    desk.sql("UPDATE tickets SET channel = 'test'")
    desk.work()
    run = {"revision": desk.ticket(ticket)["revision"], "tool": "refund", "arguments": {"order": "A-1001", "amount": 1}}
    refused = [desk.reply(ticket, "Hello"), desk.call("POST", f"/tickets/{ticket}/actions", run)]
    assert [answer.status_code for answer in refused] == [409, 409]
    assert desk.call("GET", f"/tickets/{ticket}/events?seconds=0").status_code == 404
    assert "would wait for review" in console.get(f"/tickets/{ticket}").text
    assert (console.listed(), console.listed(view="all")) == ([], [ticket])
    with desk.database.reading() as session:
        assert read_figures(session, desk.settings, 7).total("tickets") == 0
