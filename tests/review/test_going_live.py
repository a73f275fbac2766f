"""Ending shadow mode, during which staff answered customers in another program."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cli import run_cli
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.review.deadlines import enforce_deadlines, set_sla
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.tickets.sla import Sla

GO_LIVE = "/settings/channels/shadow"


@pytest.fixture
def left_over(desk, console):
    console.do(f"{GO_LIVE}/on")
    return [desk.ask(REFUND, "first"), desk.ask(SHIPPING, "second")]


def test_going_live_states_the_count_and_closes_only_what_it_showed(desk, console, left_over, receiver):
    shown = console.get(GO_LIVE).text
    assert "2 tickets are still in review" in shown
    up_to = shown.split('name="close_up_to" value="')[1].split('"')[0]
    newer = desk.ask(REFUND)
    desk.ask("Any news?", "first")
    console.do(f"{GO_LIVE}/off", close_up_to=up_to)
    desk.work()
    assert [desk.status(one) for one in (*left_over, newer)] == ["review", "closed", "review"]
    assert (receiver.posts, desk.count("reviews WHERE verdict = 'closed'")) == ([], 0)


def test_tickets_that_are_kept_say_so_and_get_no_notice_or_automatic_reply(desk, console, left_over, receiver):
    notice = {"after_minutes": 1, "text": "A person will answer.", "since": datetime.now(UTC) - timedelta(days=1)}
    with desk.database.transaction() as session:
        set_sla(session, COMMAND_LINE, Sla.model_validate({"notice": notice}))
    unread, stale = desk.write(SHIPPING), desk.ticket(left_over[0])["revision"]
    assert desk.read("/sending/shadow") == {"on": True, "undecided": 2}
    console.do(f"{GO_LIVE}/off")
    desk.work()
    fresh = desk.ask(REFUND)
    desk.sql("UPDATE tickets SET waiting_since = now() - interval '1 hour'")
    enforce_deadlines(desk.database, desk.settings)
    desk.work()
    assert [post.data["ticket"] for post in receiver.posts] == [fresh]
    for ticket in (*left_over, unread):
        assert "may have been answered elsewhere" in desk.ticket(ticket)["review_reason"]
    assert desk.decide(left_over[0], revision=stale).status_code == 409


def test_the_command_line_and_the_api_can_close_them_too(desk, left_over):
    assert "2 tickets closed" in run_cli(desk.settings, "shadow", "off", "--close").stdout
    desk.call("PUT", "/sending/shadow", {"on": True})
    later = desk.ask(REFUND)
    desk.call("PUT", "/sending/shadow", {"on": False, "close_undecided": True})
    desk.work()
    assert {desk.status(one) for one in (*left_over, later)} == {"closed"}


@pytest.mark.parametrize("shown_in_shadow", [True, False])
def test_an_approval_is_refused_if_the_mode_is_not_the_one_that_its_page_promised(desk, console, shown_in_shadow):
    ticket = desk.ask(SHIPPING)
    desk.call("PUT", "/sending/shadow", {"on": shown_in_shadow})
    form = console.form(f"/tickets/{ticket}", 'id="decision"')
    desk.call("PUT", "/sending/shadow", {"on": not shown_in_shadow})
    answer = console.post(f"/tickets/{ticket}/send", **form | {"text": "A second answer"})
    assert (answer.status_code, "Shadow mode has" in answer.text) == (409, True)
    assert desk.reply(ticket, "A second answer", shadow=shown_in_shadow).status_code == 409
    assert desk.status(ticket) == "answered"


def test_a_run_under_way_at_going_live_sends_nothing(desk, receiver):
    desk.call("PUT", "/sending/shadow", {"on": True})
    ticket = desk.write(SHIPPING)
    claims = desk.claim()
    desk.call("PUT", "/sending/shadow", {"on": False})
    desk.run(claims)
    desk.work()
    assert (receiver.texts(), "from_shadow_mode" in desk.ticket(ticket)["review_codes"]) == ([], True)
