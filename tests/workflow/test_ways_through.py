"""Where a ticket ends up, and why."""

import pytest

from tests.support.chat_model import Reply
from tests.support.shop import ARTICLES, COMPLAINT, REFUND, SHIPPING, UNANSWERABLE, load_articles
from ticket_agent.knowledge.triage.training import train


def steps(desk, ticket):
    return [checkpoint["next"] for checkpoint in desk.checkpoints(ticket)]


def test_a_category_on_auto_send_is_answered_with_the_quoted_article(desk, receiver):
    ticket = desk.ask(SHIPPING)
    found = desk.ticket(ticket)
    assert (found["status"], found["category"]) == ("answered", "shipping")
    assert [message["author"] for message in found["messages"]] == ["customer", "assistant"]
    assert ARTICLES["delivery-time"][1] in receiver.texts(ticket)[0]
    assert found["classifier_version"] is not None


def test_every_step_keeps_its_checkpoint(desk):
    assert steps(desk, desk.ask(SHIPPING)) == [["__start__"], ["classify"], ["rag"], ["reply"], []]
    reviewed = desk.ask(REFUND)
    assert steps(desk, reviewed) == [["__start__"], ["classify"], ["rag"], ["human"]]
    desk.decide(reviewed)
    desk.work()
    assert steps(desk, reviewed)[4:] == [["human"], ["reply"], []]
    assert desk.checkpoints(reviewed)[0]["values"].get("draft") is None


def test_a_new_category_is_reviewed_until_someone_approves(desk, receiver):
    ticket = desk.ask(REFUND)
    found = desk.ticket(ticket)
    assert (found["status"], found["review_reason"]) == ("review", "Every refunds reply is reviewed")
    assert found["draft"]["sources"] == [{"article": "refunds", "version": 1}]
    assert receiver.posts == []
    assert desk.decide(ticket).status_code == 202
    desk.work()
    assert receiver.texts() == [found["draft"]["text"]]
    assert desk.ticket(ticket)["messages"][-1]["author"] == "staff"


def test_an_edit_is_what_gets_sent(desk, receiver):
    ticket = desk.ask(REFUND)
    desk.decide(ticket, text="Your money is on its way.")
    desk.work()
    assert receiver.texts() == ["Your money is on its way."]
    assert desk.events(ticket, "decision")[0]["edited"]


def test_closing_sends_nothing_and_the_next_message_reopens(desk, receiver):
    ticket = desk.ask(REFUND, "c")
    desk.decide(ticket, "close")
    desk.work()
    assert (desk.status(ticket), receiver.posts) == ("closed", [])
    assert desk.ask(REFUND, "c") == ticket
    assert desk.status(ticket) == "review"


def test_confidence_below_the_threshold_is_reviewed(desk):
    desk.call("PUT", "/categories/shipping/policy", {"policy": "auto", "threshold": 1})
    assert "replies need 100%" in desk.ticket(desk.ask("Does delivery take long?"))["review_reason"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (UNANSWERABLE, "No article answers this"),
        (COMPLAINT, "A person always answers complaints tickets"),
        (f"{SHIPPING} I want to talk to a real person.", "The customer asked for a person"),
    ],
)
def test_some_tickets_go_to_a_person_without_a_draft(desk, receiver, text, reason):
    ticket = desk.ask(text)
    found = desk.ticket(ticket)
    assert (found["status"], found["review_reason"], found["draft"]) == ("review", reason, None)
    assert desk.decide(ticket).status_code == 422
    desk.decide(ticket, text="Here I am.")
    desk.work()
    assert receiver.texts() == ["Here I am."]


def test_a_customer_who_asked_for_a_person_keeps_one(desk):
    ticket = desk.ask("Let me speak to a human please", "c")
    desk.decide(ticket, text="Hello, how can I help?")
    desk.work()
    desk.ask(SHIPPING, "c")
    assert desk.ticket(ticket)["review_reason"] == "The customer asked for a person earlier"


def test_articles_alone_are_enough_to_start(desk_with, database, settings, encoder):
    desk = desk_with(shop=False)
    assert desk.ticket(desk.ask(SHIPPING))["review_reason"] == "No article answers this"
    load_articles(database, settings, encoder)
    found = desk.ticket(desk.ask(SHIPPING))
    assert (found["status"], found["category"]) == ("review", None)
    assert found["draft"]["sources"][0]["article"] == "delivery-time"


def test_a_burst_gets_one_reply(desk, receiver):
    ticket = desk.write("Hello", "c")
    in_flight = desk.claim()
    desk.write(SHIPPING, "c")
    desk.run(in_flight)
    desk.pass_time()
    desk.run()
    desk.deliver()
    assert (desk.status(ticket), receiver.posts) == ("sending", [])
    desk.ask("What is your delivery time?", "c")
    assert len(receiver.texts()) == 1
    assert len(desk.checkpoints(ticket)[-1]["values"]["turn"]["unanswered"]) == 3


def test_a_follow_up_is_a_new_question(desk):
    ticket = desk.ask(SHIPPING, "c", subject="Delivery time")
    desk.ask(REFUND, "c")
    found = desk.ticket(ticket)
    assert (found["status"], found["category"]) == ("review", "refunds")
    assert [message["type"] for message in desk.checkpoints(ticket)[-1]["values"]["messages"]] == [
        "human",
        "ai",
        "human",
    ]


def test_a_message_too_long_to_read_is_never_answered_automatically(desk):
    desk.call("PUT", "/categories/shipping/policy", {"policy": "auto", "threshold": 0})
    assert "too long" in desk.ticket(desk.ask(f"{SHIPPING}\n" * 1000))["review_reason"]


def test_a_long_conversation_keeps_a_bounded_state(desk):
    for _ in range(13):
        ticket = desk.ask(REFUND, "c")
        desk.decide(ticket, text="Soon.")
        desk.work()
    assert len(desk.ticket(ticket)["messages"]) == 26
    assert len(desk.checkpoints(ticket)[-1]["values"]["messages"]) == 20


def test_a_corrected_category_is_kept_and_learned(desk, database, encoder):
    question = "Where do I find the parcel locker code?"
    ticket = desk.ask(question)
    corrected = "complaints" if desk.ticket(ticket)["category"] != "complaints" else "refunds"
    assert desk.decide(ticket, "redraft", category="nonsense").status_code == 422
    desk.decide(ticket, "redraft", category=corrected)
    desk.work()
    assert (desk.status(ticket), desk.ticket(ticket)["category"]) == ("review", corrected)
    train(database, encoder)
    assert desk.ticket(desk.ask(question))["category"] == corrected


def test_staff_can_write_again_on_an_answered_ticket(desk, receiver):
    ticket = desk.ask(SHIPPING)
    assert desk.reply(ticket, "One more thing.").status_code == 202
    desk.work()
    assert (desk.status(ticket), receiver.texts()[1:]) == ("answered", ["One more thing."])
    assert desk.reply(desk.ask(REFUND), "Not this way.").status_code == 409


def test_staff_who_answer_first_silence_the_assistant(desk, receiver):
    unread, drafted = desk.write(SHIPPING), desk.write(SHIPPING)
    desk.run([claim for claim in desk.claim() if str(claim.ticket_id) == drafted])
    for ticket in (unread, drafted):
        desk.reply(ticket, "By hand.")
    desk.work()
    assert receiver.texts() == ["By hand.", "By hand."]


def test_nothing_is_sent_automatically_while_the_index_is_away(desk, servers):
    servers.kill("chroma")
    found = desk.ticket(desk.ask(SHIPPING))
    assert found["status"] == "review"
    assert "index" in found["review_reason"]
    assert found["draft"]["sources"][0]["article"] == "delivery-time"


def test_a_model_writes_the_draft_and_its_citations_stay_with_staff(desk_with, model, receiver):
    desk = desk_with(model=model)
    model.default = lambda request: Reply() if request.is_triage else "Delivery takes 3 to 5 working days. [1]"
    ticket = desk.ask(SHIPPING)
    assert receiver.texts(ticket) == ["Delivery takes 3 to 5 working days."]
    assert desk.checkpoints(ticket)[-1]["values"]["research"]["calls"][0]["output_tokens"] > 0


@pytest.mark.parametrize(
    "behaviour",
    [Reply(status=500), Reply(status=429), Reply(delay=30), Reply("Bananas are \0 blue."), Reply(body="<html>")],
    ids=["down", "rate-limited", "slow", "nonsense", "not a model"],
)
def test_a_failing_model_leads_to_review_with_the_cause(desk_with, model, receiver, behaviour):
    desk = desk_with(model=model, model_timeout=0.3)
    model.default = behaviour
    found = desk.ticket(desk.ask(SHIPPING))
    assert (found["status"], receiver.posts) == ("review", [])
    assert "model" in found["review_reason"] or "check" in found["review_reason"]
