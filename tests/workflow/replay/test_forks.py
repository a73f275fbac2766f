"""Guarantee 7: a fork runs in its own thread, sends nothing, and never inherits an approval."""

import pytest

from tests.support.cli import run_cli
from tests.support.console import Console
from tests.support.shop import ARTICLES, REFUND, SHIPPING, load_articles


def fork(desk, ticket, checkpoint, values=None, **more):
    made = desk.call(
        "POST", f"/tickets/{ticket}/forks", {"checkpoint": checkpoint["id"], "values": values or {}, **more}
    )
    assert made.status_code == 202, made.text
    path = f"/tickets/{ticket}/forks/{made.json()['id']}"
    assert desk.read(path)["status"] == "running"
    desk.work()
    return desk.read(path) | {"adopt": lambda: desk.call("POST", f"{path}/adopt")}


def cited(result):
    return [(source["article"], source["version"]) for source in result["draft"]["sources"]]


@pytest.mark.parametrize("question", [SHIPPING, REFUND])
def test_a_replay_from_any_checkpoint_gives_the_same_draft_and_changes_nothing(desk, receiver, question):
    ticket = desk.ask(question)
    desk.decide(ticket)
    desk.work()
    before = desk.ticket(ticket), desk.checkpoints(ticket)
    for checkpoint in before[1]:
        result = fork(desk, ticket, checkpoint)
        assert (result["status"], result["draft"]["text"]) == ("done", receiver.texts()[0])
        last = desk.checkpoints_of_thread(result["id"])[-1]
        assert (last.next, last.state["decision"], last.state["reply"]) == (["human"], None, None)
    assert ((desk.ticket(ticket), desk.checkpoints(ticket)), desk.count("outbox")) == (before, 1)


def test_edits_take_effect_from_any_checkpoint(desk):
    ticket = desk.ask(REFUND)
    for checkpoint in desk.checkpoints(ticket):
        assert fork(desk, ticket, checkpoint, {"category": "shipping"})["category"] == "shipping"
        assert cited(fork(desk, ticket, checkpoint, {"sources": [{"article": "password"}]})) == [("password", 1)]
        rewritten = fork(desk, ticket, checkpoint, {"text": SHIPPING})
        assert (rewritten["category"], cited(rewritten)) == ("shipping", [("delivery-time", 1)])
        assert rewritten["review_reason"] == "Would be sent without review"
    assert desk.count("outbox") == 0


def test_a_start_checkpoint_replays_its_own_turn(desk):
    ticket = desk.ask(SHIPPING, "c")
    desk.ask(REFUND, "c")
    second_start = [one for one in desk.checkpoints(ticket) if one["next"] == ["__start__"]][1]
    assert fork(desk, ticket, second_start)["category"] == "refunds"


@pytest.mark.parametrize(
    "values",
    [{"decision": {"action": "approve"}}, {"catgory": "x"}, {"category": "lost"}, {"sources": ["lost"]}, {"text": " "}],
)
def test_bad_edits_are_refused(desk, values):
    ticket = desk.ask(REFUND)
    body = {"checkpoint": desk.checkpoints(ticket)[1]["id"], "values": values}
    assert (desk.call("POST", f"/tickets/{ticket}/forks", body).status_code, desk.count("forks")) == (422, 0)


def test_another_tickets_checkpoints_and_forks_are_out_of_reach(desk):
    hers, his = desk.ask(REFUND), desk.ask(REFUND, customer={"id": "ben"})
    checkpoint = desk.checkpoints(hers)[1]
    assert desk.call("POST", f"/tickets/{his}/forks", {"checkpoint": checkpoint["id"]}).status_code == 404
    assert desk.call("POST", f"/tickets/{his}/forks/{fork(desk, hers, checkpoint)['id']}/adopt").status_code == 404


def test_a_fork_can_use_the_articles_of_the_time(desk):
    ticket = desk.ask(REFUND)
    changed = {"refunds": (REFUND, "A refund takes 5 days."), "newer": (REFUND, "How do I get a refund? Ask for it.")}
    load_articles(desk.database, desk.settings, desk.encoder, ARTICLES | changed)
    checkpoint = desk.checkpoints(ticket)[1]
    assert cited(fork(desk, ticket, checkpoint, articles="then")) == [("refunds", 1)]
    assert cited(fork(desk, ticket, checkpoint, {"sources": ["refunds"]})) == [("refunds", 2)]
    body = {"checkpoint": checkpoint["id"], "values": {"sources": ["newer"]}, "articles": "then"}
    assert desk.call("POST", f"/tickets/{ticket}/forks", body).status_code == 422


def test_an_adopted_draft_waits_for_a_fresh_decision(desk, receiver):
    ticket = desk.ask(SHIPPING)
    result = fork(desk, ticket, desk.checkpoints(ticket)[-1], {"category": "refunds", "sources": ["refunds"]})
    assert [result["adopt"]().status_code for _ in range(2)] == [202, 409]
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["category"], found["draft"]) == ("review", "refunds", result["draft"])
    assert len(receiver.posts) == 1
    desk.decide(ticket)
    desk.work()
    assert receiver.texts()[1:] == [result["draft"]["text"]]


def test_adopting_is_refused_once_the_ticket_has_moved_on(desk):
    ticket = desk.ask(REFUND, "c")
    checkpoint = desk.checkpoints(ticket)[1]
    result = fork(desk, ticket, checkpoint)
    desk.decide(ticket, "redraft")
    desk.work()
    assert "moved on" in result["adopt"]().text
    desk.ask("And another thing", "c")
    assert "older message" in fork(desk, ticket, checkpoint)["adopt"]().text


def test_a_fork_whose_worker_dies_is_taken_up_and_committed_once(desk):
    ticket = desk.ask(REFUND)
    made = desk.call("POST", f"/tickets/{ticket}/forks", {"checkpoint": desk.checkpoints(ticket)[1]["id"]}).json()
    (frozen,) = desk.forks.claim(1)
    desk.work()
    finished = desk.checkpoints_of_thread(made["id"])
    desk.wait(desk.forks.run(frozen))
    assert desk.checkpoints_of_thread(made["id"]) == finished != []


def test_the_timeline_says_who_did_what_with_which_versions(desk_with, model):
    desk = desk_with(model=model)
    ticket = desk.ask(REFUND, "c")
    desk.decide(ticket, text="Done.")
    desk.work()
    desk.ask(SHIPPING, "c")
    steps = desk.read(f"/tickets/{ticket}/timeline")["items"]
    assert [step["actor"] for step in steps] == [
        *("customer", "classifier", "assistant", "token tests", "engine", "engine"),
        *("customer", "classifier", "assistant", "engine"),
    ]
    sort, draft, _, passed_on = steps[1:5]
    assert (sort["summary"], sort["saw"]["Classifier"]) == ("Sorted it into refunds", "version 1")
    assert (draft["saw"]["Policy"], draft["saw"]["Articles"][:10]) == ("review each reply", "refunds v1")
    assert (draft["tokens"] > 0, draft["seconds"] > 0, "Prompt" in draft["saw"]) == (True, True, True)
    assert passed_on["changes"]["Draft"] == [draft["changes"]["Draft"][1], "Done."]
    page = Console(desk).get(f"/tickets/{ticket}/history").text
    assert "classify to rag; human to reply; rag to human; rag to reply; reply to END" in page


def test_the_command_line_shows_the_path_and_the_history(desk, settings):
    ticket = desk.ask(f"{REFUND} \x1b[2J")
    drawn = run_cli(settings, "graph", "1").stdout
    assert (drawn.count("║"), "══►" in drawn, "human (pauses first)" in drawn) == (3, False, True)
    printed = run_cli(settings, "history", ticket).stdout
    assert (desk.checkpoints(ticket)[-1]["id"] in printed, "\x1b" in printed) == (True, False)


def test_a_category_corrected_through_a_fork_is_learned_and_credited_as_on_the_ticket_page(desk, console):
    on_the_page, forked = desk.ask(f"{REFUND} Now"), desk.ask(f"{REFUND} Today")
    desk.decide(on_the_page, category="complaints")
    start = desk.checkpoints(forked)[-1]["id"]
    made = console.do(f"/tickets/{forked}/history/{start}/fork", category="complaints", text=f"{REFUND} Today")
    desk.work()
    console.do(f"{made.headers['location']}/adopt")
    desk.work()
    desk.decide(forked)
    desk.work()
    for ticket in (on_the_page, forked):
        learned = ["SELECT category FROM examples", "SELECT verdict FROM reviews"]
        assert [desk.value(f"{query} WHERE ticket_id = '{ticket}'") for query in learned] == [
            "complaints",
            "recategorised",
        ]
    steps = desk.read(f"/tickets/{forked}/timeline")["items"]
    assert [step["actor"] for step in steps if step["changes"].get("Category", "")[1:] == ["complaints"]] == [
        console.user.email
    ]
    assert [
        step["actor"]
        for step in desk.read(f"/tickets/{on_the_page}/timeline")["items"]
        if step["changes"].get("Category", "")[1:] == ["complaints"]
    ] == ["token tests"]


@pytest.mark.parametrize(("status", "why"), [("internal", "is now internal"), ("withdrawn", "it is now withdrawn")])
def test_an_adopted_draft_whose_article_is_no_longer_published_must_be_confirmed(desk, console, receiver, status, why):
    ticket = desk.ask(REFUND)
    result = fork(desk, ticket, desk.checkpoints(ticket)[1], {"sources": ["password"]})
    title, text = ARTICLES["password"]
    console.do("/articles/edit", id="password", title=title, text=text, status=status)
    result["adopt"]()
    desk.work()
    page = f"/tickets/{ticket}"
    assert f"This draft rests on “{title}”, which" in console.get(page).text
    assert console.post(f"{page}/send", **console.form(page, "/send")).status_code == 409
    desk.decide(ticket)
    desk.work()
    assert (receiver.posts, why in desk.ticket(ticket)["review_reason"]) == ([], True)
    desk.decide(ticket)
    desk.work()
    assert receiver.texts() == [text]


def test_the_console_forks_with_the_articles_of_the_time_and_shows_what_differs(desk, console):
    ticket = desk.ask(REFUND)
    path = f"/tickets/{ticket}/history/{desk.checkpoints(ticket)[1]['id']}/fork"
    assert 'name="as_of"' in console.get(path).text
    console.do(path, as_of="then", category="complaints")
    desk.work()
    [made] = desk.read(f"/tickets/{ticket}/forks")["items"]
    page = console.get(f"/tickets/{ticket}/forks/{made['id']}").text
    assert "with the articles of the time" in page
    assert 'class="differs"' in page
