import json
from datetime import datetime, timedelta

from standardwebhooks import Webhook

from tests.support.console import Console
from tests.support.receiver import SECRET
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.review import deadlines
from ticket_agent.review.deadlines import enforce_deadlines

ALWAYS_OPEN = {"zone": "UTC", "urgent": 1, "high": 4, "normal": 8, "low": 24} | {
    f"{field}_{day}": "00:00" for day in range(7) for field in ("open", "opens", "closes")
}
HOUR = timedelta(hours=1)
NOTICE = ALWAYS_OPEN | {"notice": "on", "notice_text": "A person will answer.", "notice_minutes": 0}


def tick(desk):
    enforce_deadlines(desk.database, desk.settings)
    desk.work()


def target(desk, ticket):
    found = desk.ticket(ticket)
    return datetime.fromisoformat(found["due_at"]) - datetime.fromisoformat(found["created_at"])


def test_new_targets_move_waiting_deadlines_and_a_follow_up_does_not(desk, console):
    ticket = desk.ask(REFUND, "c")
    assert target(desk, ticket) == timedelta(hours=8)
    console.do("/settings/deadlines", **ALWAYS_OPEN | {"normal": 2, "holidays": "2020/1/6;\n2020-12-25"})
    desk.ask(REFUND, "c")
    assert target(desk, ticket) == timedelta(hours=2)
    assert "year-month-day" in console.post("/settings/deadlines", **ALWAYS_OPEN | {"holidays": "01/02/2027"}).text


def test_a_long_queue_gets_its_new_deadlines_from_the_chore_before_any_is_overdue(desk, console, monkeypatch):
    monkeypatch.setattr(deadlines, "PASS_SIZE", 2)
    tickets = [desk.ask(REFUND) for _ in range(5)]
    desk.sql("UPDATE tickets SET due_at = created_at")
    for _ in range(2):
        console.do("/settings/deadlines", **ALWAYS_OPEN | {"normal": 2})
    assert [target(desk, ticket) / HOUR for ticket in tickets] == [2, 2, 0, 0, 0]
    tick(desk)
    assert [target(desk, ticket) / HOUR for ticket in tickets] == [2] * 5
    desk.sql("UPDATE tickets SET due_at = now() WHERE id = :id", id=tickets[4])
    tick(desk)
    assert console.listed(priority="urgent") == tickets[4:]


def test_targets_that_are_saved_while_the_chore_moves_deadlines_win(desk, console, monkeypatch):
    monkeypatch.setattr(deadlines, "PASS_SIZE", 2)
    tickets, move = [desk.ask(REFUND) for _ in range(5)], deadlines._move_deadlines
    console.do("/settings/deadlines", **ALWAYS_OPEN | {"normal": 2})

    def move_after_another_save(*arguments, after):
        monkeypatch.setattr(deadlines, "_move_deadlines", move)
        # Saving moves a first batch of deadlines, which includes the tickets that the chore is about to move.
        monkeypatch.setattr(deadlines, "PASS_SIZE", 4)
        console.do("/settings/deadlines", **ALWAYS_OPEN | {"normal": 3})
        return move(*arguments, after=after)

    monkeypatch.setattr(deadlines, "_move_deadlines", move_after_another_save)
    tick(desk)
    assert [target(desk, ticket) / HOUR for ticket in tickets] == [3] * 5


def test_an_overdue_review_escalates_once_and_is_never_approved(desk, console, receiver):
    lead = Console(desk, "Lea")
    console.do("/settings/deadlines", **ALWAYS_OPEN, escalate_to=lead.user.email)
    late, _ = desk.ask(REFUND), desk.ask(REFUND)
    console.act(late, "snooze", until="monday")
    desk.sql("UPDATE tickets SET due_at = now() WHERE id = :id", id=late)
    tick(desk)
    tick(desk)
    assert (lead.listed(view="mine", priority="urgent"), receiver.posts) == ([late], [])
    assert desk.events(late, "escalated") == [{"to": "lea@example.org"}]


def test_staff_get_digests_rather_than_a_flood(desk_with, receiver):
    desk = desk_with(reply_url=None, alert_url=receiver.url)
    tickets = [desk.write(f"{REFUND} My secret is {n}") for n in range(25)]
    desk.ask(SHIPPING)
    tick(desk)
    desk.ask(REFUND)
    desk.sql("UPDATE tickets SET due_at = now() WHERE id = :id", id=tickets[0])
    tick(desk)
    assert len(receiver.posts) == 1
    desk.sql("UPDATE outbox SET created_at = now() - interval '6 min'")
    tick(desk)
    first, second = (Webhook(SECRET).verify(post.body, post.headers)["data"] for post in receiver.posts)
    assert (first["new"], len(first["tickets"]), second["new"], second["overdue"]) == (25, 10, 1, 1)
    assert b"secret" not in receiver.posts[0].body


def test_slack_gets_text_that_cannot_call_a_channel(desk_with, receiver):
    desk = desk_with(slack_url=receiver.url)
    ticket = desk.ask(REFUND)
    desk.sql("UPDATE tickets SET category = '<!channel> & co'")
    receiver.script.append(429)
    tick(desk)
    text = json.loads(receiver.posts[-1].body)["text"]
    assert f"/tickets/{ticket}|#1> &lt;!channel&gt; &amp; co" in text
    assert [post.status for post in receiver.posts] == [429, 200]


def test_a_waiting_customer_is_told_once_and_only_if_an_admin_chose_it(desk, console, receiver):
    desk.ask(REFUND)
    tick(desk)
    console.do("/settings/deadlines", **NOTICE)
    ticket = desk.ask(REFUND, "c")
    tick(desk)
    desk.ask("Hello? I want my money back", "c")
    tick(desk)
    assert [(post.data["ticket"], post.data["notice"]) for post in receiver.posts] == [(ticket, True)]
    found = desk.ticket(ticket)
    assert (found["status"], found["messages"][1]["kind"]) == ("review", "auto_reply")


def test_no_notice_follows_an_answer(desk, console, receiver):
    console.do("/settings/deadlines", **NOTICE)
    ticket = desk.ask(REFUND)
    enforce_deadlines(desk.database, desk.settings)
    desk.decide(ticket, text="The answer")
    desk.work()
    assert receiver.texts() == ["The answer"]
