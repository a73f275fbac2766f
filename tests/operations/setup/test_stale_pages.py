"""Two admins have the set-up open, or one sends a form twice."""

import pytest

from tests.support.console import Console
from tests.support.mail_accounts import USER
from tests.support.mails import ANA, mail
from ticket_agent.base.settings import load_settings


@pytest.fixture
def restarts(monkeypatch):
    signals = []
    monkeypatch.setattr("os.kill", lambda *sent: signals.append(sent))
    return signals


@pytest.fixture
def admin(desk_with, restarts):
    return Console(desk_with(shop=False, up_process=4242, reply_url=None))


def test_a_stale_connection_changes_only_what_its_user_changed(admin, model, restarts):
    path, home = "/setup/connect/model", admin.desk.settings.home
    empty = admin.form("/setup/model", path)
    admin.do(path, **empty | {"model": "first", "model_base_url": model.url})
    admin.do(path, **empty)
    assert (load_settings(home).model, len(restarts)) == ("first", 1)

    stale = admin.form("/setup/model", path)
    admin.do(path, **stale | {"model_base_url": model.url + "/"})
    admin.do(path, **stale | {"model": "second"})
    assert (load_settings(home).model, load_settings(home).model_base_url) == ("second", model.url + "/")
    assert admin.post(path, **stale | {"model": "third"}).status_code == 409


def test_a_key_is_not_sent_to_an_address_that_its_user_never_saw(admin, model):
    path = "/setup/connect/model"
    admin.do(path, model="first", model_base_url=model.url)
    stale = admin.form("/setup/model", path)
    admin.do(path, **stale | {"model_base_url": model.url + "/"})
    asked = len(model.requests)
    refused = admin.post(path, **stale | {"model_api_key": "mine"})
    assert (refused.status_code, "base URL" in refused.text, len(model.requests)) == (409, True, asked)


def test_a_password_inside_an_address_outlasts_a_save_that_leaves_it_alone(admin, receiver):
    path, url = "/setup/connect/webhook", receiver.url.replace("://", "://shop:hunter2@")
    admin.do(path, reply_url=url)
    admin.do(path, **admin.form("/setup/channel", path))
    assert load_settings(admin.desk.settings.home).reply_url == url


def test_a_stale_start_leaves_shadow_mode_on_and_a_repeat_makes_no_second_ticket(admin):
    stale = admin.form("/setup/start", "/setup/start")
    admin.do("/setup/start", **stale | {"shadow": "true"})
    answers = [admin.do("/setup/start", post_id="1", **stale | {"question": "Where is it?"}) for _ in range(2)]
    assert answers[0].headers["location"] == answers[1].headers["location"]
    assert (admin.desk.value("SELECT shadow FROM installation"), admin.desk.count("tickets")) == (True, 1)


def test_a_repeated_test_of_a_channel_is_sent_once(desk_with):
    admin = Console(desk_with(shop=False))
    for _ in range(2):
        admin.do("/settings/channels/test", post_id="1", channel="webhook")
    assert admin.desk.count("outbox") == 1


def test_a_stale_page_replaces_neither_a_colleagues_sample_nor_their_label(console):
    mails = [mail("Refund?", id="<a@example.com>"), mail("Yes.", USER, to=ANA, in_reply_to="<a@example.com>")]
    console.do("/setup/past-mail", uploads=[("uploads", (f"{n}.eml", raw)) for n, raw in enumerate(mails)], staff=USER)
    stale = console.form("/setup/past-mail", "/setup/sample")
    assert [console.post("/setup/sample", **stale).status_code for _ in range(2)] == [303, 409]
    path = f"/setup/labels/{console.desk.value('SELECT id FROM tickets')}"
    labels = ["refunds", "refunds", "shipping"]
    assert [console.post(path, category=label).status_code for label in labels] == [303, 303, 409]


def test_starting_live_asks_first_about_tickets_left_undecided_in_shadow_mode(console):
    console.do("/setup/start", shadow=True, question="Can I have a refund?")
    console.desk.work()
    assert console.do("/setup/start", shadow=False).headers["location"] == "/settings/channels/shadow"
    assert console.desk.value("SELECT shadow FROM installation")
