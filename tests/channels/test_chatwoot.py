import json

import pytest

from tests.support.chatwoot import AGENT, BOT, SECRET, Chatwoot
from tests.support.shop import ARTICLES, REFUND, SHIPPING


@pytest.fixture
def chatwoot():
    with Chatwoot() as running:
        yield running


@pytest.fixture
def desk(desk_with, chatwoot):
    return desk_with(**chatwoot.settings)


def tell(desk, chatwoot, event):
    assert chatwoot.notify(desk.http, event).status_code == 204
    desk.work()
    return desk.tickets()[0] if desk.count("tickets") else None


def test_the_bot_answers_once_and_ignores_its_own_and_private_messages(desk, chatwoot):
    asked = chatwoot.message(SHIPPING)
    ignored = [
        chatwoot.message(SHIPPING, BOT),
        chatwoot.message(SHIPPING, AGENT, private=True),
        chatwoot.message(SHIPPING, None, message_type="template"),
        {"event": "webwidget_triggered"},
    ]
    for event in (asked, asked, *ignored):
        found = tell(desk, chatwoot, event)
    assert (found["status"], len(found["messages"]), chatwoot.conversation_status) == ("answered", 2, "pending")
    assert chatwoot.shown(private=False) == [ARTICLES["delivery-time"][1]]


def test_only_a_fresh_signature_or_the_secret_url_is_accepted(desk, chatwoot):
    event = chatwoot.message("order\0 17")
    assert [chatwoot.notify(desk.http, event, **wrong).status_code for wrong in ({"secret": "x"}, {"age": 400})] == [
        401,
        401,
    ]
    statuses = [
        desk.http.post(f"/webhooks/chatwoot?key={key}", content=json.dumps(event)).status_code for key in ("", SECRET)
    ]
    assert (statuses, desk.tickets()[0]["messages"][0]["text"]) == ([401, 204], "order 17")


def test_a_review_hands_over_and_the_bot_then_leaves_the_talking_to_people(desk, chatwoot):
    found = tell(desk, chatwoot, chatwoot.message(REFUND))
    assert (found["status"], chatwoot.conversation_status, chatwoot.calls("messages")) == ("review", "open", [])
    desk.decide(found["id"], text="Hello {{contact.email}}")
    desk.work()
    assert chatwoot.shown(private=False) == ["Hello {\u200b{contact.email}}"]
    assert "An agent has" in tell(desk, chatwoot, chatwoot.message(SHIPPING))["review_reason"]
    assert (
        tell(desk, chatwoot, {"event": "conversation_resolved", "id": 42, "status": "resolved", "account": {"id": 1}})[
            "status"
        ]
        == "closed"
    )


def test_an_agents_answer_voids_our_reply(desk, chatwoot):
    chatwoot.notify(desk.http, chatwoot.message(SHIPPING))
    desk.run()
    answer = chatwoot.message("Three days.", AGENT)
    tell(desk, chatwoot, answer)
    found = tell(desk, chatwoot, answer)
    assert (found["status"], chatwoot.posts) == ("answered", [])
    assert [message["author"] for message in found["messages"]] == ["customer", "staff"]


def test_in_notes_mode_nothing_reaches_a_customer(desk_with, chatwoot):
    desk = desk_with(**chatwoot.settings, chatwoot_mode="notes")
    found = tell(desk, chatwoot, chatwoot.message(SHIPPING))
    desk.decide(found["id"])
    desk.work()
    assert ARTICLES["delivery-time"][1] in chatwoot.shown(private=True)[0]
    assert (chatwoot.shown(private=False), chatwoot.conversation_status, desk.status(found["id"])) == (
        [],
        "open",
        "review",
    )


@pytest.mark.parametrize(("status", "outcome", "posts"), [(429, "answered", 2), (504, "review", 1)])
def test_a_post_is_repeated_only_when_it_cannot_have_arrived(desk, chatwoot, status, outcome, posts):
    chatwoot.script.append(status)
    found = tell(desk, chatwoot, chatwoot.message(SHIPPING))
    assert (found["status"], sum(post.path.endswith("/messages") for post in chatwoot.posts)) == (outcome, posts)


def test_a_message_with_only_a_file_goes_to_a_person(desk, chatwoot):
    found = tell(desk, chatwoot, chatwoot.message(None, attachments=[{"file_type": "image"}]))
    assert "attachments" in found["review_reason"]


def test_an_agents_answer_stops_a_reply_that_is_being_retried(desk, chatwoot):
    chatwoot.script.append(429)
    chatwoot.notify(desk.http, chatwoot.message(SHIPPING))
    desk.run()
    desk.pass_time()
    desk.deliver()
    found = tell(
        desk,
        chatwoot,
        chatwoot.message("Ten days.", None, message_type="outgoing", content_attributes={"external_echo": True}),
    )
    assert (found["status"], found["failure"], chatwoot.shown(private=False)) == ("answered", None, [])


def test_an_answer_that_arrives_late_does_not_bury_a_newer_question(desk, chatwoot):
    asked, answer, newer = (
        chatwoot.message(REFUND),
        chatwoot.message("Soon.", AGENT),
        chatwoot.message("Also cancel it"),
    )
    for event in (asked, newer, answer):
        found = tell(desk, chatwoot, event)
    assert found["status"] == "review"


def test_a_conversation_resolved_before_we_get_to_it_stays_resolved(desk, chatwoot):
    chatwoot.notify(desk.http, chatwoot.message(REFUND))
    resolved = {"event": "conversation_status_changed", "id": 42, "status": "resolved", "messages": [{"account_id": 1}]}
    assert (tell(desk, chatwoot, resolved)["status"], chatwoot.posts) == ("closed", [])
