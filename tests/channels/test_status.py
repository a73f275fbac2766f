import pytest
from pydantic import SecretStr

from tests.support.console import Console
from tests.support.mails import mail, sending_through
from ticket_agent.base.settings import Settings
from ticket_agent.channels.registry import statuses
from ticket_agent.operations.stack.welcome import welcome

CHATWOOT = {"chatwoot_url": "http://127.0.0.1:1", "chatwoot_token": SecretStr("t"), "chatwoot_secret": SecretStr("s")}
IMAP = {"imap_url": "imap://help@127.0.0.1:1", "imap_password": SecretStr("p")}
SMTP = {"smtp_url": "smtp://127.0.0.1:1", "mail_from": "help@example.org"}


@pytest.mark.parametrize(
    ("name", "given", "state", "can_send", "missing"),
    [
        ("webhook", {}, "off", False, "REPLY_URL"),
        ("webhook", {"reply_url": "http://127.0.0.1:1"}, "on", True, ""),
        ("email", {}, "off", False, "IMAP_URL SMTP_URL"),
        ("email", IMAP, "incomplete", False, "SMTP_URL"),
        ("email", SMTP, "incomplete", True, "IMAP_URL"),
        ("email", SMTP | IMAP, "on", True, ""),
        ("email", SMTP | {"mailgun_signing_key": SecretStr("k")}, "on", True, ""),
        ("chatwoot", CHATWOOT, "on", True, ""),
        ("chatwoot", CHATWOOT | {"chatwoot_token": None}, "incomplete", False, "CHATWOOT_TOKEN"),
        ("chatwoot", CHATWOOT | {"chatwoot_secret": None}, "incomplete", True, "CHATWOOT_SECRET"),
    ],
)
def test_a_channel_is_on_only_with_all_that_it_needs(tmp_path, name, given, state, can_send, missing):
    channel = statuses(Settings(home=tmp_path, **given))[name]
    assert (channel.state, channel.can_send) == (state, can_send)
    assert channel.missing == tuple(f"TICKET_AGENT_{one}" for one in missing.split())


def test_chatwoot_without_a_token_is_said_to_be_incomplete_everywhere(desk_with):
    desk = desk_with(shop=False, reply_url=None, **CHATWOOT | {"chatwoot_token": None})
    admin = Console(desk)
    said = [admin.get(path).text for path in ("/settings/channels", "/setup/channel", "/setup/start")]
    said.append(admin.post("/settings/channels/test", channel="chatwoot", target="1/42").text)
    said.append(welcome(desk.database, desk.settings, "http://127.0.0.1", demo=False))
    for text in said:
        assert "Chatwoot is incomplete, so no reply can be sent. Set TICKET_AGENT_CHATWOOT_TOKEN." in text
    assert (said[0].count(">Incomplete<"), "Send a test" in said[0]) == (1, False)
    assert "(done)" not in said[1] and desk.count("outbox") == 0


def test_mail_without_a_mailbox_is_incomplete_until_a_provider_posts_some(desk_with, smtp):
    admin = Console(desk_with(shop=False, reply_url=None, **sending_through(smtp)))
    page = admin.get("/setup/channel").text
    assert ">Incomplete<" in page and ">Connected<" not in page
    admin.desk.mail(mail("Hello"))
    page = admin.get("/setup/channel").text
    assert ">Connected<" in page and ">Incomplete<" not in page


@pytest.mark.parametrize("reply_url", [None, "http://127.0.0.1:1"])
def test_start_warns_while_no_channel_is_connected(desk_with, reply_url):
    desk = desk_with(shop=False, reply_url=reply_url, slack_url="http://127.0.0.1:1")
    printed = welcome(desk.database, desk.settings, "http://127.0.0.1", demo=False)
    for text in (Console(desk).get("/setup/start").text, printed):
        assert ("can only be read in the API" in text) == (reply_url is None)
