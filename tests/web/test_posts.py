"""A post from the console is carried out once, and its page can learn whether it was."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import get_type_hints
from urllib.parse import unquote

import pytest
from fastapi import APIRouter

from tests.support.console import Console
from ticket_agent.base.errors import InvalidInput
from ticket_agent.operations.privacy.retention import prune
from ticket_agent.storage import audit
from web.base.forms import Field
from web.base.posts import AdminPost, ConsolePost
from web.routes import CONSOLE

CATEGORIES = "/settings/categories"


@pytest.fixture
def desk(desk_with):
    return desk_with(shop=False)


def outcome(console, post_id):
    return console.post("/posts/outcome", post_id=post_id)


def gist(answer):
    return answer.status_code, answer.headers["location"], unquote(answer.headers["set-cookie"])


def test_a_repeat_does_nothing_and_gets_the_first_answer(desk, console):
    first = console.do(f"{CATEGORIES}/stop", stopped=True, post_id="1")
    console.do(f"{CATEGORIES}/stop", stopped=False)
    assert gist(console.post(f"{CATEGORIES}/stop", stopped=True, post_id="1")) == gist(first)
    assert gist(outcome(console, "1")) == gist(first)
    assert desk.value("SELECT auto_send_stopped FROM installation") is False


def test_repeats_at_the_same_instant_act_once(desk, console):
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: console.post(CATEGORIES, name="gifts", post_id="1"), range(4)))
    assert {gist(answer) for answer in answers} == {gist(outcome(console, "1"))}
    assert desk.count("events WHERE kind = 'category_set'") == 1


def test_an_id_with_other_content_is_told_that_the_first_went_through(desk, console):
    console.do(CATEGORIES, name="gifts", post_id="1")
    second = console.post(CATEGORIES, name="vouchers", post_id="1")
    assert (second.status_code, "went through" in second.text, desk.count("categories")) == (409, True, 1)
    Console(desk, "Ada").do(CATEGORIES, name="vouchers", post_id="1")


def test_a_post_that_was_said_to_be_lost_is_not_carried_out_when_it_arrives(desk, console):
    assert "nothing was done" in outcome(console, "1").text
    assert (console.post(CATEGORIES, name="gifts", post_id="1").status_code, desk.count("categories")) == (410, 0)


def test_the_act_and_its_receipt_are_one_transaction(desk, console):
    assert console.post(CATEGORIES, name=" ", post_id="1").status_code == 422
    desk.sql("ALTER TABLE receipts ADD CHECK (answer IS NULL)")
    assert console.post(CATEGORIES, name="gifts", post_id="1").status_code == 500
    assert (desk.count("categories"), desk.count("receipts")) == (0, 0)


def test_receipts_hold_nothing_that_was_typed_and_are_pruned(desk, console):
    console.do(CATEGORIES, name="gifts")
    assert (desk.count("receipts"), desk.count("receipts r WHERE r::text LIKE '%gifts%'")) == (1, 0)
    desk.sql("UPDATE receipts SET created_at = now() - interval '9 days'")
    console.do(CATEGORIES, name="vouchers")
    prune(desk.database, desk.settings)
    assert desk.count("receipts") == 1


def test_a_late_answer_offers_only_the_undo_time_that_is_left(desk, console):
    @desk.http.app.post("/undoable")
    def undoable(post: AdminPost):
        with post.transaction():
            return post.redirect("/", "Sent", revision=3, seconds=1000)

    console.do("/undoable", post_id="1")
    desk.sql("UPDATE receipts SET created_at = now() - interval '1 h'")
    assert '"undo": {"seconds": 0, "revision": 3}' in gist(outcome(console, "1"))[2]


def test_slow_work_is_reported_as_running_done_refused_or_interrupted(desk, console):
    started, may_end, router = threading.Event(), threading.Event(), APIRouter()

    @router.post("/slow")
    def slow(post: AdminPost, ending: Field = ""):
        with post.slow_work():
            started.set()
            may_end.wait(30)
            if ending:
                raise InvalidInput("No.") if ending == "refusal" else RuntimeError()
            with desk.database.transaction() as session:
                audit.record(session, "worked")
            return post.redirect("/", "Worked")

    desk.http.app.include_router(router)
    with ThreadPoolExecutor() as pool:
        posts = [pool.submit(console.post, "/slow", post_id="1") for _ in range(2)]
        started.wait(30)
        assert outcome(console, "1").status_code == 202
        may_end.set()
    assert {gist(post.result()) for post in posts} == {gist(outcome(console, "1"))}
    assert desk.count("events WHERE kind = 'worked'") == 1
    for ending, said in (("refusal", "nothing was done"), ("crash", "only part")):
        console.post("/slow", ending=ending, post_id=ending)
        assert said in outcome(console, ending).text


def test_every_post_that_acts_leaves_a_receipt():
    """Otherwise a page that lost the answer would be told that nothing was done."""
    without = {
        route.path.rpartition("/")[2]
        for router in CONSOLE
        for route in router.routes
        if "POST" in route.methods and ConsolePost not in get_type_hints(route.endpoint).values()
    }
    assert without == {"sign-in", "{secret}", "pulse", "leave", "export"}
