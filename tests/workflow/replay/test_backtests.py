import csv
import io
from itertools import count

import pytest

from tests.assistant.autonomy.test_in_the_product import earn
from tests.support.chat_model import Reply
from tests.support.cli import run_cli
from tests.support.console import Console
from tests.support.shop import ARTICLES, REFUND, SHIPPING, UNANSWERABLE, load_articles
from ticket_agent.knowledge.triage.training import train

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
        "1 would wait for review, and would not today."
    )
    groups = ("more.approved", "more.rewritten", "more.closed", "fewer", "changed")
    assert [behind(desk, report, group) for group in groups] == [[approved], [rewritten], [closed], [automatic], []]
    assert ([desk.count(table) for table in LIVE], desk.tickets(), desk.read("/categories")) == before
    rows = list(csv.DictReader(io.StringIO(desk.call("GET", f"{report['path']}/csv").content.decode("utf-8-sig"))))
    assert (len(rows), rows[1]["sent_text"]) == (4, "'=HYPERLINK(1)")
    assert [row["groups"] for row in rows] == ["more", "more", "more", "fewer"]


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
    assert (case["category"], case["fate"]) == (recorded, "recategorised")
    assert recorded != "complaints"


def test_model_calls_are_stated_first_and_use_the_candidates_model_and_guidance(desk_with, model):
    desk = desk_with(model=model)
    desk.ask(SHIPPING), desk.ask(SHIPPING)
    model.requests.clear()
    path = plan(desk, model="stronger", guidance="Be brisk")
    desk.work()
    assert (desk.read(path)["status"], desk.read(path)["expected_calls"], model.requests) == ("planned", 4, [])
    desk.call("POST", f"{path}/start")
    desk.work()
    asked = sorted((request.body["model"] == "stronger", "Be brisk" in request.prompt) for request in model.requests)
    assert (asked, desk.read(path)["model_calls"]) == ([(False, False)] * 2 + [(True, True)] * 2, 4)


def test_a_backtest_whose_every_case_fails_has_failed(desk_with, model):
    desk = desk_with(model=model)
    desk.ask(SHIPPING), desk.ask(SHIPPING)
    model.script(Reply(status=401))
    partly = backtest(desk)
    assert (partly["status"], partly["headline"]) == (
        "done",
        "0 more would be sent without review. 1 could not be run.",
    )
    model.default = Reply(status=401)
    report = backtest(desk)
    assert (report["status"], report["counts"]) == ("failed", dict.fromkeys(report["counts"], 0) | {"failed": 2})
    assert report["headline"].startswith("No ticket could be compared. The chat model")
    page = Console(desk).get(report["path"]).text
    assert ("Failed" in page, "more would be sent" in page) == (True, False)
    shown = run_cli(desk.settings, "backtest", "show", str(report["id"]))
    assert (shown.returncode, "more would be sent" in shown.stdout) == (1, False)


def differences_in(desk, report):
    groups = ("more", "fewer", "changed", "reworded", "gained", "lost")
    return {group: behind(desk, report, group) for group in groups if report["counts"][group]}


@pytest.mark.parametrize("with_model", [False, True])
def test_only_the_candidates_own_change_is_credited_to_it(desk_with, model, with_model):
    desk, calls = desk_with(model=model if with_model else None), count()
    openings = ("", "Thank you for asking. ", "Of course. ")

    def worded_anew(request):
        text = next(text for _, text in articles.values() if text in request.prompt)
        return f"{openings[next(calls) % 3]}{text} [1]"

    articles, model.default = dict(ARTICLES), worded_anew
    shipping, _ = desk.ask(SHIPPING), decided(desk, REFUND)
    articles["refunds"] = REFUND, "Send the item back within 14 days, and the refund goes to your card."
    load_articles(desk.database, desk.settings, desk.encoder, articles)
    desk.call("PUT", "/categories/refunds/policy", {"policy": "auto", "threshold": 0.1})

    same_article = {"id": "refunds", "text": articles["refunds"][1]}
    for unchanged in ({}, {"articles": [same_article]}, {"policies": {"refunds": {"threshold": 0.1}}}):
        report = backtest(desk, **unchanged)
        assert (differences_in(desk, report), report["model_calls"]) == ({}, 2 * with_model)
        assert report["headline"] == "0 more would be sent without review. Nothing would change."

    proposed = "Delivery takes 9 working days."
    model.default = lambda request: f"{proposed} [1]" if proposed in request.prompt else worded_anew(request)
    report = backtest(desk, articles=[{"id": "delivery-time", "text": proposed}])
    assert (differences_in(desk, report), report["model_calls"]) == ({"changed": [shipping]}, 3 * with_model)


def test_new_guidance_is_shown_to_pause_earned_autonomy(desk_with, model):
    desk = desk_with(model=model)
    earn(desk)
    assert [backtest(desk, guidance=guidance)["counts"]["fewer"] for guidance in ("", "Be curt.")] == [0, 1]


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


@pytest.mark.parametrize(
    ("page", "action", "change", "saved"),
    [
        (
            "/settings/categories",
            "/backtests/policy",
            {"policy": "auto"},
            "policy FROM categories WHERE name = 'complaints'",
        ),
        ("/settings/guidance", "/backtests/guidance", {"guidance": "Be brisk."}, "guidance FROM installation"),
        (
            "/articles/edit?id=refunds",
            "/backtests/article",
            {"status": "internal"},
            "status FROM article_versions WHERE version = 2",
        ),
    ],
)
def test_the_report_offers_to_save_the_form_that_it_came_from(desk_with, model, page, action, change, saved):
    desk = desk_with(model=model)
    desk.ask(SHIPPING)
    console = Console(desk)
    report = console.do(action, **console.form(page, action) | change).headers["location"]
    console.do(page.partition("?")[0], **console.form(report, "Save this change"))
    assert [desk.value(f"SELECT {saved}")] == list(change.values())
