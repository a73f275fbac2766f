"""Replies by mail that fail, in whole or in part."""

import pytest

from tests.support.mail_accounts import USER
from tests.support.mails import ANA, BEN, bounce_for, mail
from tests.support.shop import REFUND
from tests.support.smtp_server import ACCEPT

A1, TYPO, FORWARDED = "<a1@example.com>", "ana@exmaple.example", "ana@home.example"


@pytest.fixture
def ticket(handle):
    return handle(mail(REFUND, id=A1))["id"]


def attempt_once(desk):
    desk.run()
    desk.pass_time()
    desk.deliver()


def send_with_a_file(console, ticket):
    console.act(ticket, "files", uploads={"uploads": ("label.pdf", b"%PDF", "application/pdf")})
    console.act(ticket, "send", text="Here is a label.", files=[1])


def arrived(smtp):
    return [
        (one.recipients, one.text.split("\n")[0], [part.get_content() for part in one.message.iter_attachments()])
        for one in smtp.received
    ]


@pytest.mark.parametrize(
    ("named", "status", "told"),
    [
        ({"recipient": FORWARDED}, "review", "may or may not have arrived"),
        ({"recipient": ""}, "review", "may or may not have arrived"),
        ({"recipient": FORWARDED, "original": ANA}, "review", "The reply bounced"),
        ({"recipient": BEN}, "answered", f"The copy to {BEN} bounced"),
        ({"recipient": "ben@home.example", "original": BEN}, "answered", f"The copy to {BEN} bounced"),
    ],
)
def test_with_a_copy_staff_are_told_whom_a_bounce_is_about(desk, handle, console, smtp, ticket, named, status, told):
    console.act(ticket, "recipients", requester=ANA, cc=BEN)
    console.act(ticket, "send", text="Yes, we can.")
    desk.work()
    # The bounce is judged by the recipients that the reply had when it left.
    console.act(ticket, "recipients", requester=ANA, cc="")
    found = handle(bounce_for(smtp.received[0].message, **named))
    assert (found["status"], told in found["failure"], len(smtp.received)) == (status, True, 1)
    assert told in console.get(f"/tickets/{ticket}").text
    assert told in console.get("/").text and "It was not sent" not in console.get("/").text


def test_without_a_copy_any_address_in_a_bounce_is_the_customers(desk, handle, smtp, ticket):
    desk.decide(ticket)
    desk.work()
    assert "The reply bounced" in handle(bounce_for(smtp.received[0].message, recipient=FORWARDED))["review_reason"]


def test_the_bounce_of_an_unknown_mail_does_not_fail_an_earlier_reply(desk, handle, smtp, ticket):
    desk.decide(ticket)
    desk.work()
    references = f"References: {smtp.received[0].message['Message-ID']}\r\n".encode()
    found = handle(references + bounce_for({"Message-ID": "<other@example.org>"}))
    assert (found["id"], found["status"]) == (ticket, "answered")


def test_staff_are_told_of_a_copy_that_is_refused_for_now(desk, console, smtp, ticket):
    console.act(ticket, "recipients", requester=ANA, cc=BEN)
    smtp.script("rcpt", ACCEPT, "450 4.2.0 Greylisted")
    desk.decide(ticket)
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], [one.recipients for one in smtp.received]) == ("answered", [[ANA]])
    assert f"The copy to {BEN} was refused" in found["failure"]
    assert "Greylisted" in console.get(f"/tickets/{ticket}").text


@pytest.mark.parametrize("point", ["mail", "data", "end"])
def test_staffs_own_answer_voids_a_reply_that_smtp_has_put_off(desk, handle, smtp, ticket, point):
    smtp.script(point, "421 4.3.2 Shutting down")
    desk.decide(ticket)
    attempt_once(desk)
    found = handle(mail("By hand.", USER, to=ANA, cc=USER, in_reply_to=A1))
    assert (found["status"], found["deliveries"][0]["state"], smtp.received) == ("answered", "void", [])


@pytest.mark.parametrize("order", [1, -1])
def test_staffs_own_answer_and_its_bounce_may_come_in_one_poll(desk, ticket, order):
    by_hand = mail("By hand.", USER, to=ANA, cc=USER, id="<x9@example.org>", in_reply_to=A1)
    for raw in [by_hand, bounce_for({"Message-ID": "<x9@example.org>"})][::order]:
        desk.mail(raw)
    desk.work()
    assert "The reply bounced" in desk.ticket(ticket)["review_reason"]


@pytest.mark.parametrize("way", ["withdraw and correct", "correct", "withdraw and close"])
def test_a_reply_to_a_mistyped_address_can_be_stopped_and_comes_back_whole(desk, console, smtp, ticket, way):
    console.act(ticket, "recipients", requester=TYPO)
    smtp.script("rcpt", "450 4.1.2 Domain not found")
    send_with_a_file(console, ticket)
    attempt_once(desk)
    if "withdraw" in way:
        body = {"revision": desk.ticket(ticket)["revision"]}
        assert desk.call("POST", f"/tickets/{ticket}/withdrawal", body).status_code == 202
        desk.work()
    if "correct" in way:
        console.act(ticket, "recipients", requester=ANA)
        desk.work()
    assert desk.decide(ticket, "close" if "close" in way else "approve").status_code == 202
    desk.work()
    expected = ("closed", []) if "close" in way else ("answered", [([ANA], "Here is a label.", [b"%PDF"])])
    assert (desk.status(ticket), arrived(smtp)) == expected


def test_a_reply_that_bounced_leaves_again_with_its_file(desk, handle, console, smtp, ticket):
    send_with_a_file(console, ticket)
    desk.work()
    handle(bounce_for(smtp.received[0].message))
    console.act(ticket, "recipients", requester=FORWARDED)
    assert desk.value("SELECT draft -> 'recipients' ->> 'to' FROM tickets") == FORWARDED
    desk.decide(ticket)
    desk.work()
    assert arrived(smtp) == [([to], "Here is a label.", [b"%PDF"]) for to in (ANA, FORWARDED)]
