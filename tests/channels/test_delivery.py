"""Guarantee 6: one reply for each authority, and `answered` only once it has arrived."""

from dataclasses import replace

from standardwebhooks import Webhook

from tests.support.receiver import SECRET
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.operations.stack.network import free_port
from ticket_agent.tickets.outbox.outcomes import RETRY_DELAYS


def test_a_reply_is_signed_and_has_the_documented_shape(desk, receiver):
    ticket = desk.ask(SHIPPING, "c-17")
    (post,) = receiver.posts
    event = Webhook(SECRET).verify(post.body, post.headers)
    assert (event["type"], set(event)) == ("ticket.reply", {"type", "timestamp", "data"})
    text = desk.ticket(ticket)["messages"][-1]["text"]
    assert event["data"] == {
        "ticket": ticket,
        "conversation": "c-17",
        "customer": {"email": "ana@example.com"},
        "text": text,
    }


def test_retries_carry_one_id_and_the_failure_shows_meanwhile(desk, receiver):
    receiver.script.extend([500, (302, {"location": "/elsewhere"})])
    ticket = desk.write(SHIPPING)
    desk.run()
    desk.deliver()
    found = desk.ticket(ticket)
    assert (found["status"], len(found["messages"])) == ("sending", 1)
    assert found["deliveries"][0]["last_error"] == "the receiver answered 500"
    assert desk.claim_deliveries() == []
    desk.work()
    assert [post.status for post in receiver.posts] == [500, 302, 200]
    assert len({(post.id, post.body) for post in receiver.posts}) == 1
    assert desk.status(ticket) == "answered"


def test_retry_after_is_respected(desk, receiver):
    receiver.script.append((429, {"retry-after": "600"}))
    desk.write(SHIPPING)
    desk.run()
    desk.deliver()
    assert desk.count("outbox WHERE due_at > now() + interval '590 s'") == 1


def fail_until_the_wait_is_long(desk, receiver, answer=500):
    ticket = desk.write(SHIPPING)
    desk.run()
    for _ in range(9):
        receiver.script.append(answer)
        desk.pass_time()
        desk.deliver()
    return ticket


def send_another(desk, email):
    ticket = desk.write(SHIPPING, customer={"email": email})
    desk.run()
    desk.deliver([one for one in desk.claim_deliveries() if str(one.ticket_id) == ticket])
    assert desk.status(ticket) == "answered"


WAITING_LONG = "outbox WHERE state = 'pending' AND due_at > now() + interval '5 s'"


def test_a_reply_does_not_sit_out_its_delay_once_the_receiver_is_back(desk, receiver):
    fail_until_the_wait_is_long(desk, receiver)
    assert desk.count(WAITING_LONG) == 1
    send_another(desk, "ben@example.com")
    assert desk.count(WAITING_LONG) == 0


def test_a_receivers_own_delay_outlasts_its_return(desk, receiver):
    fail_until_the_wait_is_long(desk, receiver, (429, {"retry-after": "600"}))
    send_another(desk, "ben@example.com")
    assert desk.count(WAITING_LONG) == 1


def test_a_reply_that_alone_fails_is_tried_early_only_a_few_times(desk, receiver):
    fail_until_the_wait_is_long(desk, receiver)
    for number in range(6):
        receiver.script.append(500)
        desk.pass_time()
        desk.deliver()
        send_another(desk, f"other{number}@example.com")
        assert desk.count(WAITING_LONG) == (number == 5)


def test_a_sender_that_dies_is_followed_under_the_same_id_and_recorded_once(desk, receiver):
    ticket = desk.write(SHIPPING)
    desk.run()
    frozen = desk.claim_deliveries()
    desk.work()
    desk.deliver(frozen)
    assert (len(receiver.posts), len({post.id for post in receiver.posts})) == (2, 1)
    assert len(desk.ticket(ticket)["messages"]) == 2


def withdraw_from_a_frozen_sender(desk):
    ticket = desk.write(SHIPPING)
    desk.run()
    [frozen] = desk.claim_deliveries()
    desk.call("PUT", "/auto-send", {"stopped": True}).raise_for_status()
    desk.work()
    assert desk.ticket(ticket)["review_reason"].endswith("An earlier attempt may have arrived")
    return ticket, frozen


def test_a_sender_that_wakes_after_its_reply_was_withdrawn_sends_nothing(desk, receiver):
    ticket, frozen = withdraw_from_a_frozen_sender(desk)
    desk.deliver([replace(frozen, safe_until=frozen.safe_until - 60)])
    assert (receiver.posts, desk.status(ticket)) == ([], "review")


def test_a_withdrawn_reply_that_was_already_on_its_way_answers_the_ticket(desk, receiver):
    ticket, frozen = withdraw_from_a_frozen_sender(desk)
    desk.deliver([frozen])
    desk.deliver([frozen])
    assert [message["text"] for message in desk.ticket(ticket)["messages"][1:]] == receiver.texts()[:1]
    desk.work()
    assert (desk.status(ticket), desk.ticket(ticket)["draft"]) == ("answered", None)


def test_a_reviewers_reply_goes_before_a_backlog_of_automatic_ones(desk):
    reviewed = desk.ask(REFUND)
    for number in range(3):
        desk.write(SHIPPING, customer={"id": f"c{number}"})
    desk.run()
    desk.decide(reviewed).raise_for_status()
    desk.run()
    first, *others = desk.claim_deliveries()
    assert (str(first.ticket_id), len(others)) == (reviewed, 3)


def test_a_refused_reply_returns_to_review_and_keeps_its_id_if_sent_unchanged(desk, receiver):
    receiver.script.extend([410, 410])
    ticket = desk.ask(SHIPPING)
    assert desk.ticket(ticket)["review_reason"] == "The reply could not be delivered: the receiver answered 410"
    desk.decide(ticket)
    desk.work()
    desk.decide(ticket, text="Other words")
    desk.work()
    first, unchanged, reworded = (post.id for post in receiver.posts)
    assert first == unchanged != reworded
    assert desk.status(ticket) == "answered"


def test_a_receiver_that_stays_away_ends_in_review(desk_with):
    desk = desk_with(reply_url=f"http://user:hunter2@127.0.0.1:{free_port()}/")
    found = desk.ticket(desk.ask(SHIPPING))
    assert (found["status"], found["deliveries"][0]["attempts"]) == ("review", len(RETRY_DELAYS) + 1)
    assert "could not be reached" in found["review_reason"]
    assert "hunter2" not in str(found)


def test_a_tickets_replies_arrive_in_order(desk, receiver):
    ticket = desk.ask(REFUND)
    receiver.script.append(503)
    desk.decide(ticket, text="First")
    desk.run()
    desk.deliver()
    desk.reply(ticket, "Second")
    desk.run()
    desk.deliver()
    assert receiver.texts() == []
    desk.pass_time()
    desk.deliver()
    assert desk.status(ticket) == "sending"
    desk.work()
    assert (receiver.texts(), desk.status(ticket)) == (["First", "Second"], "answered")


def test_a_reply_on_its_way_does_not_answer_a_newer_message(desk, receiver):
    ticket = desk.write(SHIPPING, "c")
    desk.run()
    desk.pass_time()
    on_its_way = desk.claim_deliveries()
    desk.write(REFUND, "c")
    desk.deliver(on_its_way)
    assert desk.status(ticket) == "queued"
    desk.work()
    assert (desk.status(ticket), desk.ticket(ticket)["category"], len(receiver.posts)) == ("review", "refunds", 1)


def test_without_a_reply_url_callers_read_the_reply(desk_with, receiver):
    desk = desk_with(reply_url=None)
    found = desk.ticket(desk.ask(SHIPPING))
    assert (found["status"], found["messages"][-1]["author"], receiver.posts) == ("answered", "assistant", [])


def test_a_message_during_retries_does_not_get_the_answer_a_second_time(desk, receiver):
    receiver.script.append(503)
    ticket = desk.write(SHIPPING, "c")
    desk.run()
    desk.pass_time()
    desk.deliver()
    desk.ask("Thanks", "c")
    assert (desk.status(ticket), len(receiver.texts())) == ("review", 1)


def test_a_failed_reply_stays_in_sight_when_a_later_one_arrives(desk, receiver):
    receiver.script.append(422)
    ticket = desk.ask(REFUND)
    desk.decide(ticket, text="First")
    desk.run()
    on_its_way = desk.claim_deliveries()
    desk.reply(ticket, "PS")
    desk.deliver(on_its_way)
    desk.work()
    assert (receiver.texts(), "answered 422" in desk.ticket(ticket)["failure"]) == (["PS"], True)
