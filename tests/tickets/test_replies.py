"""A reply goes where it was meant to go, can be withdrawn until it may have left, and comes back whole."""

import pytest

from tests.support.console import Console
from tests.support.mails import mail
from tests.support.orders import ASKS_FOR_REFUND, REFUND_40
from tests.support.shop import ARTICLES, REFUND
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.saving import save_articles
from ticket_agent.knowledge.search.index import ChromaIndex

LABEL = {"uploads": ("label.pdf", b"label", "application/pdf")}
REFUND_FORM = {"tool": "refund", "refund.order": "A-1001", "refund.amount": "40"}


def attempt(desk):
    desk.pass_time()
    desk.run()
    desk.pass_time()
    desk.deliver()


def page(console, ticket):
    return console.get(f"/tickets/{ticket}").text


def withdraw(desk, ticket, **more):
    revision = desk.ticket(ticket)["deliveries"][-1]["revision"]
    return desk.call("POST", f"/tickets/{ticket}/withdrawal", {"revision": revision, **more})


def set_status(desk, status, text=ARTICLES["refunds"][1]):
    article = Article(id="refunds", title=ARTICLES["refunds"][0], text=text, status=status)
    save_articles(desk.database, desk.encoder, ChromaIndex(desk.settings), [article])


@pytest.mark.parametrize("attempted", [True, False])
def test_a_reply_meant_for_a_receiver_is_not_delivered_without_it(desk_with, receiver, attempted):
    desk, receiver.status = desk_with(), 503
    ticket = desk.ask(REFUND)
    desk.decide(ticket, text="Your refund is on its way.")
    if attempted:
        attempt(desk)
    without = desk_with(shop=False, reply_url=None)
    attempt(without)
    waiting = without.ticket(ticket)
    assert (waiting["status"], len(waiting["messages"])) == ("sending", 1)
    assert "address for replies is not set up" in waiting["failure"]
    without.work()
    assert (without.status(ticket), without.ticket(ticket)["draft"]["text"]) == ("review", "Your refund is on its way.")

    without.call("POST", "/reruns")
    attempt(without)
    assert without.status(ticket) == "sending"
    receiver.status = 200
    again = desk_with(shop=False)
    again.work()
    assert (again.status(ticket), receiver.texts()) == ("answered", ["Your refund is on its way."])


def test_with_no_channel_the_console_says_that_a_reply_is_only_readable(desk_with):
    desk = desk_with(reply_url=None)
    console, ticket = Console(desk), desk.ask(REFUND)
    assert "a reply is only readable in the API" in page(console, ticket)
    assert "readable%20in%20the%20API" in console.act(ticket, "send", text="Done.").headers["set-cookie"]
    desk.work()
    assert "Readable in the API" in page(console, ticket) and "Delivered" not in page(console, ticket)
    assert (desk.status(ticket), desk.ticket(ticket)["deliveries"][0]["channel"]) == ("answered", "polling")


def test_a_refused_reply_is_withdrawn_and_leaves_whole_the_next_time(desk, console, receiver):
    ticket, receiver.status = desk.ask(REFUND), 503
    console.act(ticket, "files", uploads=LABEL)
    console.act(ticket, "send", text="See the label.", files=[1], category="shipping")
    attempt(desk)
    attempt(desk)
    assert ">Withdraw<" in page(console, ticket)
    assert withdraw(desk, ticket).status_code == 202
    receiver.status = 200
    desk.work()
    back = desk.ticket(ticket)
    assert (back["status"], back["failure"], back["draft"]["files"], receiver.texts()) == ("review", None, [1], [])
    assert "Your reply to" in console.get("/").text
    desk.decide(ticket)
    desk.work()
    assert (receiver.texts(), desk.ticket(ticket)["category"]) == (["See the label."], "shipping")
    assert receiver.posts[-1].data["attachments"][0]["name"] == "label.pdf"
    assert "Your reply to" not in console.get("/").text


def test_a_reply_that_may_have_arrived_can_only_be_stopped_knowingly(desk, receiver):
    ticket = desk.ask(REFUND)
    desk.decide(ticket)
    receiver.script.extend([500, 503])
    attempt(desk)
    attempt(desk)
    assert withdraw(desk, ticket).status_code == 409
    assert withdraw(desk, ticket, though_left=True).status_code == 202
    desk.work()
    assert desk.ticket(ticket)["review_codes"] == ["withdrawn", "may_have_arrived"]
    # Once a reply is stopped, `last_error` gives the reason for that, and not the last attempt's error.
    assert desk.ticket(ticket)["deliveries"][0]["last_error"] == desk.ticket(ticket)["review_reason"]
    desk.decide(ticket)
    desk.work()
    assert len({post.id for post in receiver.posts}) == 1


@pytest.mark.actions
def test_a_reply_withdrawn_after_its_action_does_not_repeat_the_action(orders, desk_with, receiver):
    desk, receiver.status = desk_with(), 503
    ticket = desk.ask(ASKS_FOR_REFUND)
    desk.decide(ticket, text="I have refunded $40.", call=REFUND_40)
    attempt(desk)
    attempt(desk)
    assert withdraw(desk, ticket).status_code == 202
    receiver.status = 200
    desk.work()
    assert desk.ticket(ticket)["draft"]["action"] is None
    desk.decide(ticket)
    desk.work()
    assert (receiver.texts(), len(orders.refunds)) == (["I have refunded $40."], 1)


@pytest.mark.actions
@pytest.mark.parametrize("in_outbox", [True, False])
def test_a_reply_voided_by_the_customer_is_kept_whole_and_its_sender_is_told(orders, desk_with, receiver, in_outbox):
    desk = desk_with()
    rita, ben, ticket = Console(desk), Console(desk, "Ben"), desk.ask(ASKS_FOR_REFUND, "c")
    rita.act(ticket, "files", uploads=LABEL)
    rita.act(ticket, "send", text="I have refunded $40.", files=[1], category="shipping", **REFUND_FORM)
    if in_outbox:
        desk.run()
    desk.ask("Wait, one more thing", "c")
    [voided] = desk.events(ticket, "reply_voided" if in_outbox else "decision_voided")
    parts = [voided["reply"][part] for part in ("text", "files", "action", "category")]
    assert (parts, receiver.posts, orders.refunds) == (["I have refunded $40.", [1], REFUND_40, "shipping"], [], [])
    assert "It was not sent. The customer wrote again." in rita.get("/").text
    assert "was not sent" not in ben.get("/").text
    rita.do(f"/tickets/{ticket}/dismiss")
    assert "was not sent" not in rita.get("/").text


@pytest.mark.actions
@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("I have refunded $72.", False),
        ("已为您退款72美元。", False),
        ("Ich habe Ihnen 72,00 € erstattet, das Geld ist in wenigen Tagen auf Ihrem Konto.", False),
        ("I have refunded $72 for your 80 napkins.", False),
        ("I have refunded 72.00 to your card.", False),
        ("I have refunded $80.00.", True),
        ("Of the $120 that you paid, I have refunded $80.", True),
        ("I have refunded the 4 plates. It takes 5 days.", True),
    ],
)
def test_a_reply_that_names_another_amount_than_its_refund_is_stopped(orders, desk_with, text, accepted):
    desk = desk_with()
    call = {"tool": "refund", "arguments": {"order": "A-1001", "amount": 80}}
    ticket = desk.ask(ASKS_FOR_REFUND)
    answer = desk.decide(ticket, text=text, call=call)
    assert (answer.status_code, "amount is 80" in answer.text) == ((202, False) if accepted else (422, True))
    assert accepted or desk.decide(ticket, text=text, call=call | {"other_amounts": True}).status_code == 202


@pytest.mark.parametrize(("status", "words"), [("internal", "is now internal"), ("withdrawn", "withdrawn")])
def test_a_draft_from_an_article_that_is_no_longer_public_needs_confirming(desk, console, receiver, status, words):
    in_console, by_api = desk.ask(REFUND), desk.ask(REFUND)
    set_status(desk, status)
    form = console.form(f"/tickets/{in_console}", 'id="decision"')
    refusal = console.post(f"/tickets/{in_console}/send", **form)
    assert (refusal.status_code, words in refusal.text, words in page(console, in_console)) == (409, True, True)
    desk.decide(by_api)
    desk.work()
    assert (words in desk.ticket(by_api)["review_reason"], receiver.posts) == (True, [])

    console.do(f"/tickets/{in_console}/send", **form | {"known": "2 refunds"})
    desk.decide(by_api)
    desk.work()
    assert len(receiver.texts()) == 2


def test_knowing_of_one_change_to_an_article_does_not_cover_the_next(desk, console):
    ticket = desk.ask(REFUND)
    set_status(desk, "published", "Send it back within 14 days.")
    form = console.form(f"/tickets/{ticket}", 'id="decision"')
    set_status(desk, "internal")
    assert "is now internal" in console.post(f"/tickets/{ticket}/send", **form).text


def test_after_a_worker_died_a_changed_article_can_still_be_approved_knowingly(desk, receiver):
    ticket = desk.ask(REFUND)
    desk.decide(ticket)
    desk.run()
    desk.claim_deliveries()
    set_status(desk, "published", "Send it back within 14 days.")
    desk.work()
    assert desk.ticket(ticket)["review_codes"] == ["article_changed", "may_have_arrived"]
    desk.decide(ticket)
    desk.work()
    assert (desk.status(ticket), len(receiver.texts())) == ("answered", 1)


def test_a_reply_by_a_channel_that_cannot_send_is_not_said_to_be_on_its_way(desk, console):
    ticket = desk.mail(mail(REFUND))
    desk.work()
    assert "Sending by mail is not set up" in page(console, ticket)
    assert "waits%20until%20its%20channel" in console.act(ticket, "send", text="Done.").headers["set-cookie"]


def test_the_doubt_about_an_earlier_attempt_outlives_an_undo(desk, console, receiver):
    ticket = desk.ask(REFUND)
    desk.decide(ticket, text="Maybe there")
    receiver.script.append(500)
    attempt(desk)
    withdraw(desk, ticket, though_left=True)
    desk.work()
    console.act(ticket, "send", text="Maybe there")
    console.act(ticket, "undo")
    desk.work()
    assert "may_have_arrived" in desk.ticket(ticket)["review_codes"]


def test_a_withdrawal_does_not_reopen_a_closed_ticket(desk):
    ticket = desk.ask(REFUND)
    desk.decide(ticket, "close")
    desk.work()
    answer = desk.call("POST", f"/tickets/{ticket}/withdrawal", {"revision": desk.ticket(ticket)["revision"]})
    assert answer.status_code == 409


def test_a_colleagues_reply_is_on_the_page_before_a_worker_has_it(desk, console):
    ticket = desk.ask(REFUND)
    console.act(ticket, "send", text="The answer from Rita")
    assert "The answer from Rita" in page(Console(desk, "Ben"), ticket)


def test_a_page_that_promised_a_receiver_is_refused_without_one(desk_with):
    desk = desk_with()
    console, ticket = Console(desk), desk.ask(REFUND)
    form = console.form(f"/tickets/{ticket}", 'id="decision"')
    console.desk = desk_with(shop=False, reply_url=None)
    assert "has been removed" in console.post(f"/tickets/{ticket}/send", **form).text


def test_a_reply_that_arrives_late_does_not_answer_a_newer_message(desk):
    ticket = desk.ask(REFUND, "c")
    desk.decide(ticket)
    desk.run()
    slow = desk.claim_deliveries()
    withdraw(desk, ticket, though_left=True)
    assert desk.ticket(desk.ask(REFUND, "c"))["draft"]["text"] == slow[0].text
    desk.deliver(slow)
    desk.work()
    assert desk.status(ticket) == "review"
