"""A correction is owed, and shown as owed, until someone sends or dismisses it."""

import pytest

from tests.support.chat_model import Reply
from tests.support.cli import run_cli
from tests.support.shop import ARTICLES, REFUND, SHIPPING
from tests.workflow.replay.test_recalls import CORRECTED, correct, recall
from ticket_agent.knowledge.saving import withdraw_articles
from ticket_agent.workflow.replay.recalls.corrections import PREFACE, RETRACTION, resume_corrections

CORRECTION = f"{PREFACE}\n\n{CORRECTED}"


@pytest.fixture
def ticket(desk):
    """A ticket whose reply passed on a mistake in an article, which has since been corrected."""
    misled = desk.ask(SHIPPING, "c")
    correct(desk)
    return misled


def state(desk):
    [item] = desk.read("/recalls/1")["items"]
    is_listed = item["id"] in [one["id"] for one in desk.read("/corrections")["items"]]
    assert is_listed == (item["correction"] in ("owed", "ticket_open", None))
    return item["correction"] or item["status"]


def path(desk, act):
    [item] = desk.read("/recalls/1")["items"]
    return f"/tickets/{item['ticket_id']}/forks/{item['id']}/{act}"


def settle(desk):
    desk.work()
    resume_corrections(desk.database)
    desk.work()


def test_a_corrections_state_follows_the_draft_to_the_customer(desk, ticket, receiver):
    recall(desk)
    states = [state(desk)]
    desk.decide(ticket, text=f"Hi Ana,\n{CORRECTION}")
    for step in (desk.run, desk.pass_time, desk.deliver):
        states.append(state(desk))
        step()
    assert [*states, state(desk)] == ["in_review", "sending", "sending", "sending", "sent"]
    desk.ask("Thanks!", "c")
    desk.decide(ticket, "close")
    settle(desk)
    assert (state(desk), desk.status(ticket), len(receiver.posts)) == ("sent", "closed", 2)
    assert [desk.call("POST", path(desk, act)).status_code for act in ("adopt", "dismiss")] == [409, 409]


@pytest.mark.parametrize("writes", ["before the recall", "while it is in review", "after its approval"])
def test_a_correction_goes_into_review_by_itself_once_a_thank_you_is_dealt_with(
    desk, console, ticket, receiver, writes
):
    if writes != "before the recall":
        recall(desk)
    if writes == "after its approval":
        desk.decide(ticket)
        desk.run()
    desk.ask("Thanks!", "c")
    if writes == "before the recall":
        recall(desk)
    settle(desk)
    assert (state(desk), desk.status(ticket)) == ("ticket_open", "review")
    for page in ("/recalls/1", "/corrections"):
        assert "Goes into review once the ticket is answered or closed" in console.get(page).text

    desk.decide(ticket, "close")
    settle(desk)
    assert (state(desk), desk.ticket(ticket)["draft"]["text"]) == ("in_review", CORRECTION)
    desk.decide(ticket)
    settle(desk)
    assert (state(desk), receiver.texts()[1:]) == ("sent", [CORRECTION])


def test_a_correction_that_was_closed_unsent_stays_owed_until_someone_acts(desk, console, ticket, settings):
    recall(desk)
    desk.decide(ticket, "close")
    settle(desk)
    assert (state(desk), desk.status(ticket)) == ("owed", "closed")
    assert path(desk, "").split("/")[4] in run_cli(settings, "corrections").stdout
    assert (
        console.do(path(desk, "adopt"), **console.form("/corrections", "Put it in review")).headers["location"]
        == "/corrections"
    )
    assert state(desk) == "in_review"
    desk.work()
    console.do(path(desk, "dismiss"))
    desk.ask("Thanks!", "c")
    desk.decide(ticket, "close")
    settle(desk)
    assert (state(desk), desk.status(ticket)) == ("dismissed", "closed")


def test_a_correction_that_bounces_comes_back_as_a_correction_and_is_owed_if_it_is_then_closed(desk, ticket, receiver):
    recall(desk)
    receiver.script.append(410)
    desk.decide(ticket)
    settle(desk)
    assert state(desk) == "in_review"
    desk.decide(ticket, "close")
    settle(desk)
    assert state(desk) == "owed"


def test_a_correction_replaces_another_draft_only_for_someone_who_has_seen_that_one(desk, ticket):
    desk.ask(REFUND, "c")
    recall(desk)
    revision = desk.ticket(ticket)["revision"]
    answers = [desk.call("POST", path(desk, f"adopt{query}")) for query in ("", "?revision=1", f"?revision={revision}")]
    desk.work()
    assert ([answer.status_code for answer in answers], state(desk)) == ([409, 409, 202], "in_review")
    assert desk.value("SELECT verdict FROM reviews") == "void"

    # The question about a refund still needs its answer.
    assert desk.call("POST", path(desk, "dismiss")).status_code == 202
    settle(desk)
    assert (state(desk), desk.ticket(ticket)["draft"]["text"]) == ("dismissed", ARTICLES["refunds"][1])


def test_a_redraft_keeps_the_opening(desk, ticket):
    recall(desk)
    desk.decide(ticket, "redraft")
    assert state(desk) == "in_review"
    desk.work()
    assert (state(desk), desk.ticket(ticket)["draft"]["text"]) == ("in_review", CORRECTION)


@pytest.mark.parametrize("waits", ["in review", "owed"])
def test_a_correction_stays_one_when_its_article_is_edited_again_and_then_withdrawn(desk, ticket, waits):
    # The ticket's last question is no longer the one that the correction answers.
    desk.ask(REFUND, "c")
    desk.decide(ticket)
    desk.work()
    recall(desk)
    if waits == "owed":
        desk.decide(ticket, "close")
        desk.work()
    again = CORRECTED.replace("8 to 10", "6 to 7")
    correct(desk, again)
    if waits == "owed":
        assert desk.call("POST", path(desk, "adopt")).status_code == 202
        desk.work()
    else:
        assert recall(desk, 2) == {}
    assert (state(desk), desk.ticket(ticket)["draft"]["text"]) == ("in_review", f"{PREFACE}\n\n{again}")
    withdraw_articles(desk.database, ["delivery-time"])
    assert recall(desk, 3) == {}
    assert (state(desk), desk.ticket(ticket)["draft"]["text"]) == ("in_review", RETRACTION)


def test_a_correction_that_was_wrong_itself_is_recalled(desk, ticket):
    recall(desk)
    desk.decide(ticket)
    desk.work()
    correct(desk, CORRECTED.replace("8 to 10", "6 to 7"))
    assert recall(desk, 2) == {ticket: "in_review"}
    assert desk.ticket(ticket)["draft"]["text"].count(PREFACE) == 1


def test_a_recall_lifts_no_block_and_reopens_no_spam(desk, console):
    ticket, other = desk.ask(SHIPPING, "c"), desk.ask(SHIPPING)
    correct(desk)
    desk.ask("Buy cheap watches", "c")
    console.act(ticket, "spam", block="true")
    desk.work()
    assert recall(desk) == {ticket: "owed", other: "in_review"}
    settle(desk)
    assert (desk.count("rules"), desk.ticket(ticket)["spam"], desk.status(ticket)) == (1, True, "closed")


def test_a_correction_that_could_not_be_drafted_is_owed_and_can_be_tried_again(desk, ticket):
    desk.call("POST", "/recalls", {"article": "delivery-time", "version": 1})
    desk.sql("UPDATE forks SET attempts = 3")
    settle(desk)
    assert state(desk) == "failed"
    desk.call("POST", path(desk, "adopt"))
    desk.work()
    assert state(desk) == "in_review"


def test_a_chat_model_is_told_what_to_correct(desk_with, model):
    desk = desk_with(model=model)
    ticket = desk.ask(SHIPPING)
    correct(desk)
    model.default = Reply("Delivery takes 8 to 10 working days. [1]")
    recall(desk)
    assert "Tell the customer this: Delivery takes 8 to 10 working days." in model.requests[-1].prompt
    assert desk.ticket(ticket)["draft"]["text"] == f"{PREFACE}\n\nDelivery takes 8 to 10 working days."


def test_the_tickets_page_shows_a_correction_as_owed_and_puts_it_in_review(desk, console, ticket):
    recall(desk)
    desk.ask(REFUND, "c")
    page = f"/tickets/{ticket}"
    assert ("A correction is owed" in console.get(page).text, console.listed(recall=1)) == (True, [])
    console.do(path(desk, "adopt"), **console.form(page, "Put it in review now"))
    desk.work()
    assert ("This draft corrects an earlier reply" in console.get(page).text, console.listed(recall=1)) == (
        True,
        [ticket],
    )

    # A redraft is still about the earlier question, and not about the refund.
    desk.decide(ticket, "redraft")
    desk.work()
    assert desk.ticket(ticket)["draft"]["text"] == CORRECTION
