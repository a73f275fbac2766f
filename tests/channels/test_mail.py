import base64
import hashlib
import hmac
import io
import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image
from pydantic import SecretStr
from sqlalchemy import exc

from tests.support.cli import run_cli
from tests.support.console import Console
from tests.support.dovecot import SENT_FOLDER
from tests.support.mail_accounts import USER
from tests.support.mails import ANA, BEN, bounce_for, mail, mailbox_poller, reading_from, sending_through
from tests.support.public_data import PUBLIC_DATA
from tests.support.shop import REFUND, SHIPPING
from tests.support.smtp_server import HANG_UP
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import load_settings
from ticket_agent.channels.email import polling
from ticket_agent.channels.registry import check_settings
from ticket_agent.review.deadlines import enforce_deadlines

A1 = "<a1@example.com>"
SAMPLES = PUBLIC_DATA / "mail"


def question(**more):
    return mail(SHIPPING, **{"subject": "Delivery"} | more)


def test_an_automatic_reply_says_that_it_is_one(desk, smtp):
    ticket = desk.mail(question(id=A1))
    desk.work()
    (received,) = smtp.received
    assert (desk.status(ticket), received.message["Auto-Submitted"]) == ("answered", "auto-replied")
    assert desk.mail(received.raw) == ticket
    assert desk.count("messages") == 2


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"authentication_results": "mx.example.org; dmarc=fail header.from=example.com"}, "authentication"),
        ({"list_id": "<news.example.com>"}, "machine"),
        ({"attach": {"scan.pdf": ("application/pdf", b"%PDF")}}, "attachments"),
        ({"sender": "form@shop.example", "reply_to": BEN}, "unverified"),
        ({"sender": None}, "no sender"),
    ],
)
def test_doubtful_mail_gets_neither_an_automatic_reply_nor_a_notice(desk, smtp, changes, reason):
    notice = {"text": "Soon", "after_minutes": 0, "since": "2020-01-01T00:00Z"}
    desk.sql("UPDATE installation SET commitments = CAST(:value AS jsonb)", value=json.dumps({"notice": notice}))
    ticket = desk.mail(question(**changes))
    desk.work()
    enforce_deadlines(desk.database, desk.settings)
    desk.work()
    assert (reason in desk.ticket(ticket)["review_reason"], smtp.received) == (True, [])


def test_reply_to_names_the_requester_only_for_a_declared_relay(desk):
    tickets = [desk.mail(question(sender=sender, reply_to=BEN)) for sender in ("Form@shop.example", ANA)]
    assert [desk.ticket(ticket)["customer"]["email"] for ticket in tickets] == [BEN, ANA]


def test_a_bounce_marks_its_reply_as_failed_and_a_delay_does_not(desk, smtp):
    ticket = desk.mail(question())
    desk.work()
    sent = smtp.received[0].message
    assert desk.mail(bounce_for(sent, "delayed")) == ticket
    assert desk.status(ticket) == "answered"
    desk.mail(bounce_for(sent))
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["deliveries"][0]["state"], len(smtp.received)) == ("review", "failed", 1)
    assert "No such user" in found["review_reason"]
    assert "Bounced" in Console(desk).get(f"/tickets/{ticket}").text


def test_a_bounce_leaves_a_waiting_draft_alone(desk, smtp):
    ticket = desk.mail(question(id=A1))
    desk.work()
    desk.mail(mail(REFUND, in_reply_to=A1))
    desk.work()
    before = desk.ticket(ticket)
    desk.mail(bounce_for(smtp.received[0].message))
    after = desk.ticket(ticket)
    assert (after["revision"], after["draft"], "bounced" in after["failure"]) == (
        before["revision"],
        before["draft"],
        True,
    )


def test_an_unknown_outcome_is_shown_and_never_sent_again_blindly(desk, smtp):
    smtp.script("end", HANG_UP)
    ticket = desk.mail(question())
    desk.work()
    desk.call("POST", "/reruns")
    desk.work()
    assert (desk.status(ticket), len(smtp.received)) == ("review", 1)
    assert "may or may not have arrived" in desk.ticket(ticket)["review_reason"]
    desk.decide(ticket)
    desk.work()
    assert len({received.message["Message-ID"] for received in smtp.received}) == 1


def test_a_worker_that_lost_its_lease_sends_no_mail(desk, smtp):
    desk.mail(question())
    desk.run()
    desk.pass_time()
    frozen = desk.claim_deliveries()
    desk.pass_time()
    successor = desk.claim_deliveries()
    desk.deliver(frozen)
    desk.deliver(successor)
    assert len(smtp.received) == 1


def test_staff_see_photos_files_and_the_original_and_nothing_runs(desk, smtp):
    photo = io.BytesIO()
    Image.new("RGB", (1600, 1200), "teal").save(photo, "PNG")
    files = {"box.png": ("image/png", photo.getvalue()), "evil.svg": ("image/svg+xml", b"<svg onload=alert(1)/>")}
    raw = mail("It broke.\n\nOn Monday, Shop wrote:\n> How is it?", subject="Re: Hi", attach=files)
    ticket, console = desk.mail(raw), Console(desk)
    desk.work()
    path = f"/tickets/{ticket}"
    assert console.get(path).text.count("/thumbnail") == 1
    assert Image.open(io.BytesIO(console.get(f"{path}/files/1/thumbnail").content)).width < 1600
    assert (console.get(f"{path}/files/2/thumbnail").status_code, desk.http.get(f"{path}/files/1").status_code) == (
        404,
        303,
    )
    original = console.get(f"{path}/messages/1/original")
    assert ("> How is it?" in original.text, original.headers["content-type"][:10]) == (True, "text/plain")
    assert console.get(f"{path}/messages/1/original", source=True).content == raw

    console.act(ticket, "files", uploads={"uploads": ("label.pdf", b"%PDF", "application/pdf")})
    console.act(ticket, "send", text="Here is a label.", files=[3])
    desk.work()
    assert [part.get_filename() for part in smtp.received[0].message.iter_attachments()] == ["label.pdf"]


def test_each_provider_has_its_own_route_and_credentials(desk_with):
    desk = desk_with(shop=False, mailgun_signing_key=SecretStr("key"))
    basic = {"authorization": "Basic " + base64.b64encode(f"x:{desk.auth['authorization'][7:]}".encode()).decode()}
    now = str(int(time.time()))
    signed = {
        "timestamp": now,
        "token": "t",
        "signature": hmac.new(b"key", f"{now}t".encode(), hashlib.sha256).hexdigest(),
    }
    doors = [
        ("", {"content": question(id="<1@x>")}, 202),
        ("/postmark", {"json": {"RawEmail": question(id="<2@x>").decode()}}, 200),
        ("/sendgrid", {"files": {"email": (None, question(id="<3@x>"))}}, 200),
    ]
    for path, body, accepted in doors:
        statuses = [
            desk.http.post(f"/webhooks/email{path}", **body, headers=headers).status_code
            for headers in ({}, basic, basic)
        ]
        assert statuses == [401, accepted, accepted]

    def mailgun(raw, **changes):
        return desk.http.post(
            "/webhooks/email/mailgun/mime", data=signed | changes | {"body-mime": raw.decode()}
        ).status_code

    raw = question(id="<4@x>")
    assert [mailgun(raw, signature="0"), mailgun(raw), mailgun(raw), mailgun(question(id="<5@x>"))] == [
        401,
        200,
        200,
        401,
    ]
    assert desk.count("tickets") == desk.count("messages") == 4


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the mail samples are not beside this checkout")
def test_every_sample_mail_becomes_a_ticket_whose_page_opens(desk):
    console = Console(desk)
    tickets = {desk.mail(path.read_bytes()) for path in sorted(SAMPLES.glob("*/*.eml"))} | {
        desk.mail(b"\xff\0 no mail")
    }
    desk.work()
    assert {(desk.ticket(ticket)["failure"], console.get(f"/tickets/{ticket}").status_code) for ticket in tickets} == {
        (None, 200)
    }


def test_polling_takes_new_mail_once_and_leaves_flags_alone(desk_with, imap, monkeypatch):
    desk = desk_with(shop=False, **reading_from(imap))
    poller = mailbox_poller(desk.database, desk.settings)
    imap.append(mail("From before the first connection"), received_at=datetime.now(UTC) - timedelta(minutes=1))
    poller.poll()
    for text in ("One", "Poison", "Two"):
        imap.append(mail(text))
    receive = polling.receive_mail
    monkeypatch.setattr(
        polling, "receive_mail", lambda s, c, one, raw: receive(s, c, one, raw) if one.text != "Poison" else 1 / 0
    )
    poller.poll()
    imap.renumber()
    poller.poll()
    one, poison, two = (ticket["messages"][0]["text"] for ticket in desk.tickets())
    assert (one, two, "could not be read" in poison) == ("One", "Two", True)
    assert "Seen" not in str(imap.flags())


def test_a_mail_that_meets_a_full_pool_is_fetched_again_whole(desk_with, imap, monkeypatch):
    desk = desk_with(shop=False, **reading_from(imap))
    poller, receive, outages = mailbox_poller(desk.database, desk.settings), polling.receive_mail, [exc.TimeoutError()]

    def after_an_outage(*given):
        if outages:
            raise outages.pop()
        return receive(*given)

    poller.poll()
    imap.append(mail("Good"))
    monkeypatch.setattr(polling, "receive_mail", after_an_outage)
    poller.poll()
    poller.poll()
    assert [ticket["messages"][0]["text"] for ticket in desk.tickets()] == ["Good"]


def test_a_reply_in_the_sent_folder_answers_the_ticket(desk_with, imap, smtp):
    desk = desk_with(**sending_through(smtp) | reading_from(imap))
    poller = mailbox_poller(desk.database, desk.settings)
    poller.poll()
    imap.append(mail(REFUND, id=A1))
    poller.poll()
    desk.work()
    (ticket,) = (one["id"] for one in desk.tickets())
    imap.append(mail("Is this ours?", USER, to="supplier@example.net", in_reply_to=A1), SENT_FOLDER)
    poller.poll()
    assert desk.decide(ticket).status_code == 202
    imap.append(mail("Refunded by hand.", USER, to=ANA, id="<x9@example.org>", in_reply_to=A1), SENT_FOLDER)
    poller.poll()
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["draft"], smtp.received) == ("answered", None, [])
    assert [(one["author"], one["text"]) for one in found["messages"][1:]] == [("staff", "Refunded by hand.")]

    imap.append(mail("Can I have a refund for this?", in_reply_to="<x9@example.org>"))
    imap.append(mail("About your first mail.", USER, to=ANA, in_reply_to=A1), SENT_FOLDER)
    poller.poll()
    desk.work()
    assert desk.status(ticket) == "review"


def test_the_channels_page_shows_errors_and_sends_a_test(desk_with, imap, smtp, receiver):
    desk = desk_with(
        shop=False, **sending_through(smtp) | reading_from(imap) | {"imap_password": SecretStr("wrong-word")}
    )
    console = Console(desk)
    mailbox_poller(desk.database, desk.settings).poll()
    receiver.status = 404
    for channel in ("email", "webhook"):
        console.do("/settings/channels/test", channel=channel, target=BEN)
    desk.work()
    page = console.get("/settings/channels").text
    assert (smtp.received[0].recipients, len(receiver.posts)) == ([BEN], 1)
    assert (page.count(">Failing<"), page.count(">Working<"), "answered 404" in page, "wrong-word" in page) == (
        2,
        1,
        True,
        False,
    )


def test_an_import_threads_past_mail_and_sends_nothing(desk, settings, smtp, tmp_path):
    mails = [
        mail("Yes.", USER, to=ANA, id="<r@example.org>", in_reply_to=A1, date="Tue, 2 Jun 2026 09:00:00 +0000"),
        question(id=A1, date="Mon, 1 Jun 2026 09:00:00 +0000"),
        mail("Our newsletter", USER, to=BEN),
    ]
    (tmp_path / "old.mbox").write_bytes(b"".join(b"From x Mon Jun  1 09:00:00 2026\n" + raw + b"\n" for raw in mails))
    outputs = [
        run_cli(settings, "mail", "import", tmp_path / "old.mbox", "--staff", "@example.org").stdout for _ in range(2)
    ]
    assert (outputs[0].startswith("2 imported, 1 from staff"), outputs[1].startswith("2 already here")) == (True, True)
    desk.work()
    (found,) = desk.tickets()
    assert (found["status"], found["created_at"][:10], smtp.received) == ("closed", "2026-06-01", [])
    assert [message["author"] for message in found["messages"]] == ["customer", "staff"]
    assert desk.mail(mail(REFUND, in_reply_to="<r@example.org>")) == found["id"]
    desk.work()
    assert desk.ticket(found["id"])["category"] == "refunds"


def test_customers_whom_we_wrote_to_together_do_not_share_a_ticket(desk):
    ours = desk.mail(mail("We have moved.", USER, to=f"{ANA}, {BEN}", cc=USER, id=A1))
    assert len({ours, *(desk.mail(mail("Where to?", sender, in_reply_to=A1)) for sender in (ANA, BEN))}) == 3


def test_a_staff_reply_with_us_in_copy_answers_the_ticket_until_it_bounces(desk, smtp):
    ticket = desk.mail(mail(REFUND, id=A1))
    desk.work()
    assert desk.mail(mail("By hand.", USER, to=ANA, cc=USER, id="<x9@example.org>", in_reply_to=A1)) == ticket
    desk.work()
    assert (desk.status(ticket), desk.count("reviews WHERE verdict = 'rewritten'")) == ("answered", 1)
    assert desk.mail(bounce_for({"Message-ID": "<x9@example.org>"})) == ticket
    desk.work()
    assert (desk.status(ticket), smtp.received) == ("review", [])


def test_a_form_that_reuses_one_id_loses_nobody_and_is_never_answered_itself(desk, smtp):
    tickets = {desk.mail(question(sender="form@shop.example", id=A1, reply_to=who)) for who in (ANA, BEN, None)}
    desk.work()
    assert ([desk.status(ticket) for ticket in tickets], smtp.received) == (["review"] * 3, [])


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SMTP_URL": "smtps://mail.example.org"}, "MAIL_FROM"),
        ({"MAIL_FROM": "Shop Support"}, "MAIL_FROM"),
        ({"IMAP_URL": "imap://help@mail.example.org"}, "not encrypted"),
    ],
)
def test_wrong_mail_settings_are_refused_at_the_start(tmp_path, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"TICKET_AGENT_{name}", value)
    with pytest.raises(Refusal, match=cause):
        check_settings(load_settings(tmp_path))
