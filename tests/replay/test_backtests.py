import csv
import io

import pytest

from tests.support.chat_model import Reply
from tests.support.shop import REFUND, SHIPPING, UNANSWERABLE
from ticket_agent.triage.training import train

LIVE = ("tickets", "messages", "checkpoints", "outbox", "runs", "categories", "article_versions")


def plan(desk, **candidate):
    made = desk.call("POST", "/backtests", {"candidate": candidate})
    assert made.status_code == 201, made.text
    return f"/backtests/{made.json()['id']}"


def backtest(desk, **candidate):
    path = plan(desk, **candidate)
    desk.call("POST", f"{path}/start")
    desk.work()
    return desk.read(path) | {"path": path}


def behind(desk, report, group):
    return [case["ticket_id"] for case in desk.read(f"{report['path']}/tickets?group={group}")["items"]]


def decided(desk, question, action="approve", **fields):
    ticket = desk.ask(question)
    desk.decide(ticket, action, **fields)
    desk.work()
    return ticket


def test_a_threshold_is_set_against_what_reviewers_decided(desk):
    approved, rewritten = decided(desk, REFUND), decided(desk, REFUND, text="=HYPERLINK(1)")
    closed, automatic = decided(desk, REFUND, "close"), desk.ask(SHIPPING)
    desk.ask(REFUND)
    before = [desk.count(table) for table in LIVE], desk.tickets(), desk.read("/categories")
    report = backtest(desk, policies={"refunds": {"threshold": 0.3}, "shipping": {"policy": "review"}})
    assert report["headline"] == (
        "3 more would be sent without review; reviewers rewrote 1 of those, and closed 1. "
        "1 that went out automatically would wait."
    )
    groups = ("more.approved", "more.rewritten", "more.closed", "fewer", "changed")
    assert [behind(desk, report, group) for group in groups] == [[approved], [rewritten], [closed], [automatic], []]
    assert ([desk.count(table) for table in LIVE], desk.tickets(), desk.read("/categories")) == before
    rows = list(csv.DictReader(io.StringIO(desk.call("GET", f"{report['path']}/csv").content.decode("utf-8-sig"))))
    assert (len(rows), rows[1]["sent_text"]) == (4, "'=HYPERLINK(1)")


def test_proposed_articles_change_add_and_take_away_drafts(desk):
    changed, lost, gained = desk.ask(SHIPPING), decided(desk, REFUND), decided(desk, UNANSWERABLE, text="Saturn.")
    articles = [
        {"id": "delivery-time", "text": "Delivery takes 9 working days."},
        {"id": "refunds", "status": "withdrawn"},
        {"id": "moons", "title": UNANSWERABLE, "text": "Saturn has the most moons."},
    ]
    report = backtest(desk, articles=articles)
    assert [behind(desk, report, group) for group in ("changed.sent", "lost", "gained")] == [
        [changed],
        [lost],
        [gained],
    ]
    assert "3 to 5" in desk.ticket(desk.ask(SHIPPING))["messages"][-1]["text"]


def test_a_ticket_that_the_classifier_has_since_learned_does_not_flatter(desk, database, encoder):
    desk.call("PUT", "/categories/shipping/policy", {"policy": "review"})
    ticket = decided(desk, SHIPPING.replace("?", " after I get a refund?"), text="Soon.", category="complaints")
    recorded = desk.checkpoints(ticket)[2]["values"]["triage"]["category"]
    train(database, encoder)
    (case,) = desk.read(f"{backtest(desk)['path']}/tickets")["items"]
    assert (case["category"], case["fate"]) == (recorded, "rewritten")
    assert recorded != "complaints"


def test_model_calls_are_stated_first_and_use_the_candidates_model_and_guidance(desk_with, model):
    desk = desk_with(model=model)
    desk.ask(SHIPPING), desk.ask(SHIPPING)
    model.requests.clear()
    path = plan(desk, model="stronger", guidance="Be brisk")
    desk.work()
    assert (desk.read(path)["status"], desk.read(path)["expected_calls"], model.requests) == ("planned", 2, [])
    desk.call("POST", f"{path}/start")
    desk.work()
    assert [(request.body["model"], "Be brisk" in request.prompt) for request in model.requests] == [
        ("stronger", True)
    ] * 2
    model.default = Reply(status=401)
    assert backtest(desk)["counts"] == dict.fromkeys(desk.read(path)["counts"], 0) | {"failed": 2}


def test_a_backtest_yields_to_live_tickets_outlives_a_worker_and_can_be_cancelled(desk):
    for _ in range(3):
        desk.ask(SHIPPING)
    first, second = plan(desk), plan(desk)
    desk.call("POST", f"{first}/start")
    desk.write(SHIPPING)
    desk.sql("UPDATE runs SET due_at = now() - interval '1 s'")
    assert desk.backtests.claim(10) == []
    desk.run()
    assert len(desk.backtests.claim(2)) == 2
    desk.work()
    assert (desk.read(first)["status"], desk.read(first)["counts"]["all"]) == ("done", 3)

    desk.call("POST", f"{second}/start")
    finished, in_flight = desk.backtests.claim(2)
    desk.wait(desk.backtests.run(finished))
    desk.call("POST", f"{second}/cancel")
    desk.wait(desk.backtests.run(in_flight))
    desk.work()
    assert (desk.read(second)["status"], desk.read(second)["counts"]["all"]) == ("cancelled", 1)


@pytest.mark.parametrize(
    "candidate", [{"policies": {"lost": {}}}, {"articles": [{"id": "lost"}]}, {"guidance": "No model"}, {"typo": 1}]
)
def test_a_candidate_that_cannot_be_run_is_refused(desk, candidate):
    desk.ask(SHIPPING)
    assert desk.call("POST", "/backtests", {"candidate": candidate}).status_code == 422


def test_a_reply_that_was_never_delivered_is_not_what_happened(desk):
    ticket = desk.write(SHIPPING, "c")
    desk.run()
    desk.reply(ticket, "By hand.")
    desk.work()
    (case,) = desk.read(f"{backtest(desk)['path']}/tickets")["items"]
    assert (case["fate"], case["sent_text"]) == ("rewritten", "By hand.")
