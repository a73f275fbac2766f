"""The Autonomy page and its API say what is happening, and warn before a change stops it."""

import json

import pytest

from tests.assistant.autonomy.test_in_the_product import allow, certify, earn
from tests.support.console import Console
from tests.support.shop import SHIPPING
from ticket_agent.assistant.policy import in_force, load_policies

PAGE = "/settings/autonomy"
SENDING = "are sent without review"


def test_the_page_says_what_pauses_earned_sending(desk, console):
    earn(desk)
    assert (SENDING in console.get(PAGE).text, desk.read("/autonomy")["sending"]) == (True, ["refunds"])
    desk.call("PUT", "/auto-send", {"stopped": True})
    page, state = console.get(PAGE).text, desk.read("/autonomy")
    assert (SENDING in page, "Paused by the stop switch" in page) == (False, True)
    assert (state["sending"], state["paused_by"]) == ([], {"refunds": "stop_switch"})
    desk.call("PUT", "/auto-send", {"stopped": False})
    desk.sql("UPDATE installation SET shadow = true")
    assert "Paused by shadow mode" in console.get(PAGE).text
    desk.sql("UPDATE installation SET shadow = false")
    desk.call("PUT", "/categories/refunds/policy", {"policy": "person"})
    assert (SENDING in console.get(PAGE).text, desk.read("/autonomy")["sending"]) == (False, [])


@pytest.fixture
def backlog(desk_with, receiver):
    """Refunds have earned autonomy, and 30 shipping drafts have waited since before that."""
    desk = desk_with(alert_url=receiver.url, reply_url=None)
    earn(desk)
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    for number in range(30):
        desk.write(SHIPPING, customer={"id": f"waiting {number}"})
    desk.work()
    desk.sql("UPDATE reviews SET id = -id, score = 1, audit_share = 1 WHERE category = 'shipping'")
    return desk


def test_adding_a_category_whose_drafts_wait_warns_first_and_names_them(backlog, receiver):
    desk, console = backlog, Console(backlog)
    form = console.form(PAGE, "percent") | {"categories": ["refunds", "shipping"]}
    warning = console.do(PAGE, **form).text
    assert ("stops earned sending" in warning, "have 30 waiting" in warning) == (True, True)
    assert desk.read("/autonomy")["sending"] == ["refunds"]

    console.do(PAGE, **form, warned="true")
    assert (certify(desk)["threshold"], desk.read("/autonomy")["waiting"]) == (None, {"shipping": 30})
    page = console.get(PAGE).text
    assert ("Held up by the drafts that wait" in page, "30 are waiting" in page, "more are needed" in page) == (
        True,
        True,
        False,
    )
    for ticket in desk.tickets("review"):
        desk.decide(ticket["id"])
    desk.work()
    assert "have 30 waiting" in json.loads(receiver.posts[-1].body)["data"]["text"]
    certify(desk)
    assert desk.read("/autonomy")["sending"] == ["refunds", "shipping"]


def test_a_program_can_ask_what_a_change_would_do(backlog):
    wanted = {"budget": 0.05, "categories": ["refunds", "shipping"], "enabled": True}
    preview = backlog.call("PUT", "/autonomy?preview=true", wanted).json()
    assert (preview["sending"], "have 30 waiting" in preview["warning"]) == ([], True)
    assert backlog.read("/autonomy")["sending"] == ["refunds"]
    assert backlog.call("PUT", "/autonomy", wanted).json() == preview


def test_waiting_drafts_that_only_raise_the_threshold_are_warned_of_too(backlog):
    backlog.sql("UPDATE reviews SET score = CASE category WHEN 'shipping' THEN 0.7 ELSE 0.99 END")
    warning = allow(backlog, categories=["refunds", "shipping"]).json()["warning"]
    assert ("from 0.20 to 0.72" in warning, "have 30 waiting" in warning) == (True, True)


def test_a_stale_page_neither_turns_it_on_again_nor_turns_on_what_it_did_not_show(desk, console):
    earn(desk)
    stale = console.form(PAGE, "percent")
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    allow(desk, enabled=False, categories=["refunds", "shipping"])
    console.do(PAGE, **stale | {"percent": "6"})
    now = desk.read("/autonomy")
    assert (now["enabled"], now["budget"], now["categories"]) == (False, 0.06, ["refunds", "shipping"])
    assert console.post(PAGE, **stale, enabled="true").status_code == 409
    assert console.post(PAGE, **stale | {"percent": "7"}).status_code == 409
    allow(desk)
    console.do(PAGE, **stale, enabled="false")
    assert not desk.read("/autonomy")["enabled"]


def test_a_suspended_category_is_described_as_on_review(desk):
    earn(desk)

    def described():
        with desk.database.reading() as session:
            policies = load_policies(session)
            return policies.describe("refunds"), in_force(policies, "refunds").handling

    assert described() == ("earned autonomy", "earned")
    desk.sql("""UPDATE installation
        SET trust = jsonb_set(trust, '{certificate,suspended_categories}', '["refunds"]')""")
    assert described() == ("review each reply", "review")
