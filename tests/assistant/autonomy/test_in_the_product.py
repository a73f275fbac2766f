import json

import pytest
from sqlalchemy import select

from tests.support.console import Console
from tests.support.shop import ARTICLES, REFUND, SHIPPING
from ticket_agent.review.autonomy import Certifier
from ticket_agent.storage.models.autonomy import Review
from ticket_agent.storage.models.triage import Example
from ticket_agent.tickets.verdicts import without_courtesies

DRAFT = ARTICLES["refunds"][1]


def reviews(desk):
    with desk.database.reading() as session:
        return session.scalars(select(Review).order_by(Review.id)).all()


def certify(desk):
    Certifier(desk.database, desk.settings, desk.encoder.name).renew()
    return desk.read("/autonomy")["certificate"]


def allow(desk, enabled=True, categories=("refunds",)):
    return desk.call("PUT", "/autonomy", {"budget": 0.05, "categories": list(categories), "enabled": enabled})


def decide_many(desk, count, action="approve", **fields):
    """Returns how many of the tickets came to review."""
    for number in range(count):
        desk.write(REFUND, customer={"id": f"{desk.count('tickets')}-{number}"})
    desk.work()
    waiting = desk.tickets("review")
    for ticket in waiting:
        desk.call(
            "POST", f"/tickets/{ticket['id']}/decision", {"revision": ticket["revision"], "action": action, **fields}
        )
    desk.work()
    return len(waiting)


def earn(desk):
    """Earns a threshold by making one real decision, and copying it until the evidence suffices."""
    decide_many(desk, 1)
    columns = (
        "ticket_id, question, category, draft, unanswerable, setup, score, audit_share, verdict, decided_at, covered"
    )
    desk.sql(
        f"INSERT INTO reviews (asked_revision, {columns}) SELECT -n, {columns} FROM reviews, generate_series(1, 150) n"
    )
    allow(desk)
    assert certify(desk)["threshold"] is not None


@pytest.fixture
def never_audited(monkeypatch):
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0.999)


def test_each_decision_labels_the_first_draft_and_teaches_only_what_it_shows(desk):
    cases = [
        ({}, "approved"),
        ({"text": f"Hi Ana,\n\n{DRAFT}\n\nBest regards,\nRita Moreno"}, "reworded"),
        ({"text": "In other words.", "reworded": True}, "reworded"),
        ({"text": DRAFT.replace("30", "14")}, "edited"),
        ({"text": "No.", "reworded": False}, "rewritten"),
        ({"category": "shipping"}, "recategorised"),
        ({"action": "close"}, "closed"),
        ({"action": "close", "out_of_scope": True}, "closed"),
    ]
    for fields, _ in cases:
        desk.decide(desk.ask(REFUND), **fields)
    overtaken = desk.ask(REFUND, "c")
    desk.write("Hello?", "c")
    assert [review.verdict for review in reviews(desk)] == [verdict for _, verdict in cases] + ["void"]
    assert (reviews(desk)[-1].score > 0.5, str(reviews(desk)[-1].ticket_id)) == (True, overtaken)
    with desk.database.reading() as session:
        learned = session.scalars(
            select(Example.category).where(Example.ticket_id.is_not(None)).order_by(Example.id)
        ).all()
    assert learned == ["refunds", "refunds", "refunds", "shipping", None]


@pytest.mark.parametrize(
    "text",
    [
        "Hi, you have 14 days.",
        "Thanks to the law you have 14 days.",
        "Send it back.\nThanks\nWe refund $50",
        "好的，不能退。",
        "Yes.\nThanks,\nRita\nSale items excluded",
    ],
)
def test_words_that_matter_are_not_taken_for_courtesies(text):
    assert text[-6:] in without_courtesies(text)


def test_a_redraft_does_not_hide_that_the_first_draft_was_wrong(desk):
    ticket = desk.ask(REFUND)
    score = reviews(desk)[0].score
    desk.decide(ticket, "redraft", articles=["password"])
    desk.work()
    desk.decide(ticket)
    assert [(review.verdict, review.score, review.draft) for review in reviews(desk)] == [("edited", score, DRAFT)]
    Console(desk).act(ticket, "verdict", reworded="false")
    assert reviews(desk)[0].verdict == "rewritten"


def test_evidence_earns_a_proposal_and_only_an_admin_turns_it_on(desk_with, receiver):
    desk = desk_with(alert_url=receiver.url, reply_url=None)
    assert [allow(desk, categories=[name]).status_code for name in ("complaints", "shipping")] == [422, 422]
    allow(desk, enabled=False)
    certify(desk)
    decide_many(desk, 58)
    assert (certify(desk)["threshold"], "about" in Console(desk).get("/settings/autonomy").text) == (None, True)
    decide_many(desk, 60)
    assert certify(desk)["threshold"] is not None
    assert decide_many(desk, 5) == 5
    assert "An admin can turn it on" in json.loads(receiver.posts[-1].body)["data"]["text"]

    allow(desk)
    audits = decide_many(desk, 120)
    assert audits < 90
    assert {review.threshold is not None for review in reviews(desk)[123:]} <= {True}


def test_another_budget_needs_its_own_certificate_and_the_switch_alone_does_not(desk, never_audited):
    earn(desk)
    assert allow(desk, enabled=False).json()["certificate"]["threshold"] is not None
    stricter = desk.call("PUT", "/autonomy", {"budget": 0.005, "categories": ["refunds"], "enabled": True})
    assert (stricter.json()["certificate"]["threshold"], stricter.json()["sending"]) == (None, [])
    assert decide_many(desk, 1) == 1
    assert certify(desk)["threshold"] is None


def test_an_audit_looks_like_any_other_review_and_wrong_ones_suspend_sending(desk_with, receiver, monkeypatch):
    desk = desk_with(alert_url=receiver.url, reply_url=None)
    earn(desk)
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0)
    audit, doubtful = desk.ask(REFUND), desk.ask(f"{REFUND}\n" * 1000)
    assert desk.ticket(audit)["review_reason"] == desk.ticket(doubtful)["review_reason"]
    decide_many(desk, 8, "close")
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0.999)
    on_its_way = desk.write(REFUND)
    desk.run()
    assert (desk.status(on_its_way), certify(desk)["suspended"]) == ("sending", True)
    after = desk.ask(REFUND)
    assert (desk.status(on_its_way), desk.status(after)) == ("review", "review")
    assert "suspended" in json.loads(receiver.posts[-1].body)["data"]["text"]
    assert "earned sending is suspended" in Console(desk).get("/").text


def test_other_categories_and_the_stop_switch_are_unaffected(desk, never_audited):
    earn(desk)
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    assert [desk.status(desk.ask(text)) for text in (REFUND, SHIPPING)] == ["answered", "review"]
    waiting = desk.write(REFUND)
    desk.run()
    desk.call("PUT", "/auto-send", {"stopped": True})
    desk.work()
    assert desk.status(waiting) == "review"
    desk.call("PUT", "/auto-send", {"stopped": False})
    desk.call("PUT", "/categories/refunds/policy", {"policy": "person"})
    assert desk.status(desk.ask(REFUND)) == "review"


def test_new_guidance_needs_fresh_evidence_and_the_admin_is_warned(desk_with, model, never_audited):
    desk = desk_with(model=model)
    earn(desk)
    console = Console(desk)
    assert desk.status(desk.ask(REFUND)) == "answered"
    assert "Earned sending pauses for refunds" in console.get("/settings/guidance").text
    console.do("/settings/guidance", guidance="Be curt.")
    assert desk.status(desk.ask(REFUND)) == "review"
    assert certify(desk)["reviewed"] == 0
    console.do("/settings/guidance", guidance="")
    certify(desk)
    assert desk.status(desk.ask(REFUND)) == "answered"


def test_sending_pauses_while_audits_lie_undecided(desk, monkeypatch):
    earn(desk)
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0)
    audit = desk.ask(REFUND)
    desk.sql("UPDATE reviews SET created_at = now() - interval '5 days'")
    certify(desk)
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0.999)
    assert desk.status(desk.ask(REFUND)) == "review"
    desk.decide(audit)
    certify(desk)
    assert desk.status(desk.ask(REFUND)) == "answered"
