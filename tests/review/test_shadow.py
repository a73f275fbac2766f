import pytest

from tests.support.console import Console
from tests.support.orders import ASKS_FOR_REFUND, REFUND_40
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.review.deadlines import enforce_deadlines

NOTICE = '{"notice": {"text": "Please wait", "after_minutes": 0, "since": "2020-01-01T00:00:00Z"}}'


def shadow(desk, on):
    assert desk.call("PUT", "/sending/shadow", {"on": on}).status_code == 204


@pytest.mark.actions
def test_shadow_mode_drafts_and_sends_nothing_then_or_later(orders, desk_with, receiver):
    desk = desk_with(alert_url=receiver.url)
    desk.sql("UPDATE installation SET commitments = :notice", notice=NOTICE)
    shadow(desk, True)
    automatic, refund, waiting = desk.ask(SHIPPING), desk.ask(ASKS_FOR_REFUND), desk.ask(REFUND)
    assert "would have been sent" in desk.ticket(automatic)["review_reason"]
    enforce_deadlines(desk.database, desk.settings)
    run = {"revision": desk.ticket(refund)["revision"], **REFUND_40}
    assert desk.call("POST", f"/tickets/{refund}/actions", run).status_code == 409
    console = Console(desk)
    for page in ("/", f"/tickets/{waiting}", "/articles", "/insights", "/settings/rules", "/setup/model"):
        assert "<strong>Shadow mode." in console.get(page).text

    assert desk.decide(automatic).status_code == desk.decide(refund, text="Done.", call=REFUND_40).status_code == 202
    shadow(desk, False)
    enforce_deadlines(desk.database, desk.settings.model_copy(update={"alert_url": None}))
    desk.work()
    assert (receiver.posts, orders.requests, desk.count("outbox")) == ([], [], 0)
    assert [(desk.status(one), len(desk.ticket(one)["messages"])) for one in (automatic, refund)] == [("closed", 1)] * 2
    assert desk.count("reviews WHERE verdict = 'approved'") == 1


def test_turning_shadow_mode_on_stops_what_is_on_its_way(desk, receiver):
    approved = desk.ask(REFUND)
    desk.decide(approved, text="My own words")
    automatic = desk.write(SHIPPING)
    desk.run()
    shadow(desk, True)
    desk.work()
    assert (receiver.posts, desk.status(automatic)) == ([], "review")
    assert desk.ticket(approved)["draft"]["text"] == "My own words"
