import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from uuid import UUID

import pytest

from tests.support.mail_accounts import TokenServer
from tests.support.smtp_server import ACCEPT, HANG_UP, SmtpServer
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.composing import compose, message_id_for
from ticket_agent.base.mail.message import Address, File
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.mail.sending import SendResult, send

DESK, ANA, BEN = Address("help@example.org", "Help, Shop"), Address("ana@example.com"), Address("ben@example.net")
ID = message_id_for(UUID(int=7), DESK)


def reply(**changes):
    usual = {"sender": DESK, "to": ANA, "subject": "Late order", "text": "It left today.\n.\nBye", "message_id": ID}
    return compose(date=datetime(2026, 1, 1, tzinfo=UTC), **usual | changes)


def attempt(server, message=None, **options):
    return asyncio.run(send(server, message or reply(), **options))


@pytest.fixture
def smtp():
    with SmtpServer() as running:
        yield running


def test_a_retry_is_the_same_bytes_and_reads_back_whole():
    file = File("Rechnung für März.pdf", "application/pdf", bytes(range(256)))
    parts = {"attachments": [file], "signature": "Shop", "cc": [BEN, ANA], "text": "Grüße 你好"}
    mail = parse_mail(reply(**parts).as_bytes())

    assert reply(**parts).as_bytes() == reply(**parts).as_bytes()
    assert (mail.sender, mail.cc, mail.files, mail.text) == (DESK, [BEN], [file], "Grüße 你好\n\n--\nShop")
    assert (mail.message_id, mail.kind, mail.automation, mail.list_marks) == (ID, "message", [], [])


def test_long_ids_stay_whole_and_a_long_thread_keeps_its_first_and_latest():
    ids = [f"<{number}{'x' * 120}@example.com>" for number in range(50)]
    raw = reply(in_reply_to=ids[-1], references=ids[:-1]).as_bytes()

    assert f"In-Reply-To: {ids[-1]}\r\n".encode() in raw
    assert parse_mail(raw).references == ids[:1] + ids[-19:]


@pytest.mark.parametrize(
    ("given", "sent"), [("Hi", "Re: Hi"), ("RE: Hi", "RE: Hi"), ("回复：你好", "回复：你好"), ("", "Re:")]
)
def test_a_reply_has_one_prefix(given, sent):
    assert parse_mail(reply(subject=given, in_reply_to="<a@b>").as_bytes()).subject == sent


def test_an_automatic_reply_is_recognised_as_one():
    message = reply(automatic=True)
    assert (parse_mail(message.as_bytes()).kind, message["X-Auto-Response-Suppress"]) == ("auto_reply", "All")


@pytest.mark.parametrize(
    "words",
    ["a\r\nBcc: eve@example.net", "=?utf-8?q?a=0D=0ABcc:_eve@example.net?=", 'a" <eve@example.net>, "', "é" * 99],
)
def test_a_customers_words_stay_words_in_headers(smtp, words):
    message = reply(
        subject=words, to=Address(ANA.email, words), in_reply_to=words, attachments=[File(words, words, b"x")]
    )
    attempt(smtp.server(), message)

    [mail] = smtp.received
    assert (mail.recipients, mail.message["Subject"]) == ([ANA.email], "Re: " + " ".join(words.split()))
    assert b"\nBcc" not in mail.raw


def test_text_stays_text_in_html_and_links_work():
    html = reply(text='<b>x</b>\nSee https://example.org/?a=1&b="2.').get_body(["html"]).get_content()
    assert "&lt;b&gt;x&lt;/b&gt;<br>" in html
    assert '<a href="https://example.org/?a=1&amp;b=">' in html


@pytest.mark.parametrize("email", ["", "ana", "ana@example.com\r\nBcc: x@y.z", "a@b.c, d@e.f"])
def test_what_is_no_address_is_refused(email):
    with pytest.raises(InvalidInput, match="not an e-mail address"):
        reply(to=Address(email))


@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls", "smtp"])
def test_a_mail_arrives_as_composed(scheme):
    with SmtpServer(scheme) as smtp:
        assert attempt(smtp.server()) == SendResult("sent")
    assert [(mail.sender, mail.raw) for mail in smtp.received] == [(DESK.email, reply().as_bytes())]


@pytest.mark.parametrize(
    ("point", "act", "state"),
    [
        ("mail", "451 4.3.0 Busy", "temporary"),
        ("mail", "530 5.7.0 Authentication required", "temporary"),
        ("mail", "553 5.7.1 Not your address", "permanent"),
        ("rcpt", "450 4.2.0 Greylisted", "temporary"),
        ("rcpt", "550 5.1.1 No such user", "permanent"),
        ("data", "554 5.5.0 No", "permanent"),
        ("end", "421 4.3.2 Shutting down", "temporary"),
        ("end", "552 5.3.4 Message too big", "permanent"),
    ],
)
def test_a_refusal_comes_back_in_the_servers_words_even_if_a_cc_would_be_taken(smtp, point, act, state):
    smtp.script(point, act)
    assert attempt(smtp.server(), reply(cc=[BEN])) == SendResult(
        state, f"127.0.0.1 answered: {act}", recipient_refused=point == "rcpt"
    )
    assert smtp.received == []


def test_a_refused_cc_does_not_stop_the_mail(smtp):
    smtp.script("rcpt", ACCEPT, "550 5.1.1 No such user")
    assert attempt(smtp.server(), reply(cc=[BEN])) == SendResult("sent", refused={BEN.email: "550 5.1.1 No such user"})
    assert smtp.received[0].recipients == [ANA.email]


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize(("point", "state"), [("rcpt", "temporary"), ("data", "temporary"), ("end", "unknown")])
def test_a_broken_connection_leaves_doubt_only_after_the_mails_end(smtp, point, state, silent):
    smtp.hold(point) if silent else smtp.script(point, HANG_UP)
    assert attempt(smtp.server(), step_seconds=1).state == state
    assert len(smtp.received) == (state == "unknown")


def test_nothing_is_sent_unless_the_caller_could_record_it_first(smtp):
    async def fail():
        raise ConnectionError("the database is away")

    with pytest.raises(ConnectionError, match="database"):
        attempt(smtp.server(), before_data=fail)
    assert smtp.received == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": "hunter2"}, "refused to sign in"),
        ({"ca_file": None}, "is not trusted"),
        ({"host": "localhost"}, "is not trusted"),
        ({"security": "tls"}, "TLS at once or STARTTLS"),
    ],
)
def test_a_fault_of_the_account_is_temporary_and_explained(smtp, change, cause):
    outcome = attempt(replace(smtp.server(), **change))
    assert (outcome.state, cause in outcome.cause, smtp.received) == ("temporary", True, [])


def test_a_server_without_starttls_gets_nothing():
    with SmtpServer("smtp") as smtp:
        outcome = attempt(replace(smtp.server(), security="starttls"))
    assert (outcome.state, "STARTTLS" in outcome.cause, smtp.received) == ("temporary", True, [])


def test_a_rejected_token_is_replaced():
    with TokenServer() as tokens, SmtpServer(tokens=tokens) as smtp:
        server = smtp.server(password="", oauth=tokens.oauth())
        attempt(server)
        tokens.valid.clear()
        attempt(server)
    assert (len(smtp.received), len(tokens.requests)) == (2, 2)


def test_international_addresses_go_where_the_server_takes_them(smtp):
    attempt(smtp.server(), reply(to=Address("josé@straße.example", "José")))
    assert smtp.received[0].recipients == ["josé@xn--strae-oqa.example"]

    with SmtpServer(enable_SMTPUTF8=False) as old:
        assert attempt(old.server(), reply(to=Address("ana@bücher.example", "Ána"))).state == "sent"
        assert attempt(old.server(), reply(to=Address("josé@example.com"))).state == "permanent"
