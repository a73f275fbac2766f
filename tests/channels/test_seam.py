"""A channel that only this file defines, installed by an entry point as another package would install it."""

import asyncio
import json
import sys
from copy import replace
from types import SimpleNamespace

import pytest
from fastapi import Request
from pydantic import BaseModel, SecretStr

from tests.support.console import Console
from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.settings import ChannelSettings, HttpUrl, load_settings
from ticket_agent.channels.declaration import Channel, ChannelTest, Inbound, Outbound, Poll, Probe, Setup, SetupField
from ticket_agent.channels.registry import all_secrets, channel_extensions, channels, check_settings
from ticket_agent.operations.dispatch.chores import Chore, Polls, chores_of
from ticket_agent.operations.dispatch.due_work import tasks_with_due_rows
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.health.doctor import run_checks
from ticket_agent.operations.stack.environment import child_environment, settings_variables
from ticket_agent.tickets.incoming import Customer, IncomingMessage
from ticket_agent.tickets.outbox.attempts import DeliveryFailure

NUMBER, QUESTION, TOKEN = "+15550100", "Do you sell gift cards in Paris?", "a-long-gateway-token"


class SmsSettings(ChannelSettings):
    sms_url: HttpUrl | None = None
    sms_token: SecretStr | None = None


class Sms(BaseModel):
    id: str
    text: str


def submission_of(sms):
    message = IncomingMessage(customer=Customer(id=NUMBER), conversation=NUMBER, text=sms.text)
    return SMS.submission(message, key=sms.id, route={"number": NUMBER})


def add_routes(router, endpoint):
    @router.post("/sms", status_code=202)
    async def receive_sms(request: Request, sms: Sms):
        async with endpoint.track_health():
            await endpoint.require_token(request.headers)
            return (await endpoint.accept(submission_of(sms))).ticket_id


class SmsSender:
    def __init__(self, settings, database, poster):
        self._url, self._poster = SmsSettings.of(settings).sms_url, poster

    async def send(self, attempt):
        body = {"to": attempt.delivery.payload["route"]["number"], "text": attempt.delivery.text}
        return await self._poster.post(self._url, body)


def check_token(settings, database):
    if SmsSettings.of(settings).sms_token != SecretStr(TOKEN):
        raise Refusal("The gateway refused the token.")
    return "The gateway answered"


SMS = Channel(
    name="sms",
    title="SMS",
    settings=SmsSettings,
    inbound=Inbound(title="Text messages", add_routes=add_routes, body_limits={"/sms": 500}),
    outbound=Outbound(
        title="Replies by SMS",
        needs=("sms_url",),
        sender=SmsSender,
        test=ChannelTest(lambda _, number: {"route": {"number": number}}, asks_for="Phone number"),
    ),
    setup=Setup(
        title="An SMS gateway",
        fields=(SetupField("sms_url", "Gateway address"), SetupField("sms_token", "Token", secret_for="sms_url")),
        test=check_token,
    ),
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes these channels the installed ones, by the names of their entry points."""
    (package := tmp_path / "site" / "texting-1.0.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: texting\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(package.parent)

    def install(**offered):
        monkeypatch.setitem(sys.modules, "texting", SimpleNamespace(**offered))
        lines = ["[ticket_agent.channels]", *(f"{name} = texting:{name}" for name in offered)]
        (package / "entry_points.txt").write_text("\n".join(lines))
        channel_extensions.cache_clear()

    install(sms=SMS)
    yield install
    channel_extensions.cache_clear()


@pytest.fixture
def desk(install, desk_with, receiver):
    return desk_with(shop=False, sms_url=receiver.url)


def text_in(desk, text=QUESTION, id="1"):
    return desk.http.post("/webhooks/sms", json={"id": id, "text": text}, headers=desk.auth)


def approve_a_reply(desk):
    ticket = text_in(desk).json()
    desk.work()
    assert desk.decide(ticket, text="Not yet.").is_success
    return ticket


def test_a_message_arrives_once_on_its_route_and_its_reply_is_sent(desk, receiver):
    assert desk.http.post("/webhooks/sms", json={"id": "1", "text": QUESTION}).status_code == 401
    assert text_in(desk, "a" * 500).status_code == 413
    ticket = approve_a_reply(desk)
    assert text_in(desk).json() == ticket
    desk.work()
    assert [json.loads(post.body) for post in receiver.posts] == [{"to": NUMBER, "text": "Not yet."}]
    assert "application/json" in receiver.posts[0].headers.values()
    assert (desk.status(ticket), desk.ticket(ticket)["channel"], desk.count("messages")) == ("answered", "sms", 2)
    assert desk.count("tickets WHERE verified") == 0
    assert "/webhooks/sms" in desk.http.get("/openapi.json").json()["paths"]


def test_a_message_does_not_join_a_conversation_of_another_channel(desk):
    assert desk.write(QUESTION, NUMBER, {"id": NUMBER}) != text_in(desk).json()


def test_the_channels_page_shows_its_health_and_sends_its_test(desk, receiver):
    admin = Console(desk)
    admin.do("/settings/channels/test", channel="sms", target="+15550199")
    desk.work()
    assert json.loads(receiver.posts[0].body)["to"] == "+15550199"
    page = admin.get("/settings/channels").text
    assert "Text messages" in page and "Working" in page.partition("Replies by SMS")[2].partition("</li>")[0]


def test_the_set_up_tests_its_settings_and_saves_them(install, desk_with, receiver, monkeypatch):
    monkeypatch.setattr("os.kill", lambda *_: None)
    admin = Console(desk_with(shop=False, up_process=4242, reply_url=None))
    assert "An SMS gateway" in admin.get("/setup/channel").text
    assert "TICKET_AGENT_SMS_URL: must be an address" in admin.post("/setup/connect/sms", sms_url="gateway").text
    assert "refused the token" in admin.post("/setup/connect/sms", sms_url=receiver.url, sms_token="wrong").text
    admin.do("/setup/connect/sms", sms_url=receiver.url, sms_token=TOKEN)
    page = admin.get("/setup/channel").text
    assert ">Connected<" in page and TOKEN not in page
    saved = load_settings(admin.desk.settings.home)
    assert settings_variables(saved)["TICKET_AGENT_SMS_TOKEN"] == TOKEN
    assert TOKEN in all_secrets(saved) and TOKEN not in repr(saved)


def test_a_wrong_setting_is_refused_at_the_start(install, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKET_AGENT_SMS_URL", "gateway")
    with pytest.raises(InvalidInput, match="TICKET_AGENT_SMS_URL: must be an address"):
        check_settings(load_settings(tmp_path))


@pytest.mark.parametrize(("drops_repeats", "posts", "status"), [(False, 1, "review"), (True, 2, "answered")])
def test_an_unknown_outcome_is_repeated_only_if_the_receiver_drops_repeats(
    install, desk_with, receiver, drops_repeats, posts, status
):
    install(sms=replace(SMS, outbound=replace(SMS.outbound, drops_repeats=drops_repeats)))
    desk = desk_with(shop=False, sms_url=receiver.url)
    receiver.script.append(500)
    ticket = approve_a_reply(desk)
    desk.work()
    assert (len(receiver.posts), desk.status(ticket)) == (posts, status)


def test_nothing_is_sent_in_shadow_mode(desk, receiver):
    Console(desk).do("/settings/channels/shadow/on")
    approve_a_reply(desk)
    desk.work()
    assert receiver.posts == []


@pytest.mark.parametrize(("uses_mail_queue", "task"), [(False, Task.DELIVER), (True, Task.SEND_MAIL)])
def test_it_sends_on_the_queue_that_it_declares(install, desk, uses_mail_queue, task):
    install(sms=replace(SMS, outbound=replace(SMS.outbound, uses_mail_queue=uses_mail_queue)))
    Console(desk).do("/settings/channels/test", channel="sms", target=NUMBER)
    with desk.database.reading() as session:
        assert tasks_with_due_rows(session) == [task]


def polls_of(desk):
    return chores_of(["mail"], desk.settings, desk.database, None, None)[Task.POLL_CHANNELS]


def test_its_poll_runs_on_the_mail_queue_and_goes_on_only_once_a_message_is_stored(install, desk):
    stored = []

    def read():
        yield submission_of(Sms(id="1", text=QUESTION))
        stored.append(desk.count("tickets"))

    install(sms=replace(SMS, poll=Poll(title="Fetching texts", seconds=lambda _: 30, start=lambda *_: read)))
    desk.wait((polls := polls_of(desk)).run())
    assert (polls.every_seconds, stored) == (30, [1])
    assert desk.count("channel_health WHERE name = 'sms poll' AND worked_at IS NOT NULL") == 1


def broken(*_):
    raise ValueError(TOKEN)


def test_a_poll_that_fails_to_start_is_named_and_tried_again(install, desk, caplog):
    starts = [broken, broken, lambda: lambda: [submission_of(Sms(id="1", text=QUESTION))]]
    install(sms=replace(SMS, poll=Poll(title="Fetching texts", start=lambda *_: starts.pop(0)())))
    desk.wait((polls := polls_of(desk)).run())
    assert 'channel "sms" failed to start' in caplog.text and TOKEN not in caplog.text
    assert desk.count("channel_health WHERE name = 'sms poll' AND error = 'ValueError'") == 1
    for _ in range(2):
        desk.wait(polls.run())
    assert desk.count("tickets") == desk.count("channel_health WHERE name = 'sms poll' AND failing_since IS NULL") == 1


def test_routes_that_fail_to_start_are_named_and_left_out(install, desk_with, caplog):
    def add_some(router, endpoint):
        add_routes(router, endpoint)
        broken()

    install(sms=replace(SMS, inbound=replace(SMS.inbound, add_routes=add_some)))
    desk = desk_with(shop=False)
    assert text_in(desk).status_code == 404 and desk.write(QUESTION)
    assert 'extension "sms" failed to start' in caplog.text and TOKEN not in caplog.text
    assert "its routes failed to start (ValueError)" in Console(desk).get("/settings/channels").text


def sender_that(send):
    return lambda *_: SimpleNamespace(send=send)


async def exits(_):
    sys.exit(TOKEN)


@pytest.mark.parametrize(
    ("sender", "cause"),
    [
        (broken, "the sender of sms failed to start (ValueError)"),
        (sender_that(lambda _: asyncio.sleep(0, True)), "the sender returned a bool"),
        (sender_that(lambda _: asyncio.sleep(0, DeliveryFailure("no\0 credit", permanent=True))), " credit"),
        (sender_that(lambda _: asyncio.sleep(60)), "TimeoutError"),
        (sender_that(exits), "SystemExit"),
    ],
)
def test_a_faulty_sender_fails_its_own_replies_visibly(install, desk_with, receiver, monkeypatch, sender, cause):
    monkeypatch.setattr("ticket_agent.channels.delivery.EXTENSION_SECONDS", 0.1)
    install(sms=replace(SMS, outbound=replace(SMS.outbound, sender=sender)))
    desk = desk_with(shop=False, sms_url=receiver.url)
    other = desk.ask(QUESTION)
    ticket = approve_a_reply(desk)
    desk.decide(other, text="Soon.")
    desk.work()
    assert (desk.status(ticket), receiver.texts()) == ("review", ["Soon."])
    assert cause in desk.ticket(ticket)["review_reason"]


def test_a_probe_that_raises_is_a_failure_in_doctor(install, desk):
    install(sms=replace(SMS, probes=(Probe("Gateway", ("sms_url",), broken),)))
    [result] = [result for result in run_checks(desk.settings) if result.subject == "Gateway"]
    assert (result.status, result.text) == ("FAIL", "ValueError Check TICKET_AGENT_SMS_URL, and the server.")


def test_only_declared_variables_are_passed_on_and_a_removed_value_is_gone(install, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKET_AGENT_UNKNOWN_PASSWORD", "another-programs-secret")
    monkeypatch.setenv("TICKET_AGENT_SMS_TOKEN", TOKEN)
    settings = check_settings(load_settings(tmp_path))
    assert child_environment(settings)["TICKET_AGENT_SMS_TOKEN"] == TOKEN
    assert "TICKET_AGENT_UNKNOWN_PASSWORD" not in child_environment(settings)
    assert SmsSettings.of(settings).sms_token == SecretStr(TOKEN)
    removed = settings.changed({"sms_token": ""})
    assert SmsSettings.of(removed).sms_token is None and "TICKET_AGENT_SMS_TOKEN" not in child_environment(removed)


def test_a_channel_may_name_only_settings_that_it_declares():
    with pytest.raises(InvalidInput, match="sms_uri is not a field"):
        replace(SMS, outbound=replace(SMS.outbound, needs=("sms_uri",)))


def test_polls_that_share_the_task_keep_their_own_periods():
    ran = []
    polls = Polls([Chore(lambda: ran.append("often"), 1), Chore(lambda: ran.append("seldom"), 60)])
    for _ in range(2):
        asyncio.run(polls.run())
    assert sorted(ran) == ["often", "often", "seldom"]


def test_once_its_extension_is_removed_its_tickets_open_and_their_replies_fail_visibly(install, desk, desk_with):
    ticket = text_in(desk).json()
    desk.work()
    install()
    later = desk_with(shop=False)
    admin = Console(later)
    assert "sms is not installed" in admin.get(f"/tickets/{ticket}").text
    later.decide(ticket, text="Not yet.")
    later.work()
    assert later.status(ticket) == "review" and "or did not load" in admin.get(f"/tickets/{ticket}").text


def test_a_channel_cannot_take_a_name_that_is_in_use(install):
    install(api=replace(SMS, name="api"), texts=replace(SMS, name="email"))
    assert [failure.name for failure in channel_extensions().failures] == ["api", "texts"]
    assert "api" not in channels() and channels()["email"].title == "Mail"


def test_a_secret_cannot_be_declared_as_a_field_that_is_shown():
    with pytest.raises(InvalidInput, match="needs `secret_for`"):
        replace(SMS, setup=replace(SMS.setup, fields=(SetupField("sms_token", "Token"),)))
