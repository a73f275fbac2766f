"""Sixteen faults that users of other helpdesks reported, from intake to the ticket and its reply."""

import pytest

from tests.support.console import Console
from tests.support.mails import ANA, BEN, answer_to, mail, sending_through
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.tickets.outbox.claims import MAIL, OTHERS

A1 = "<a1@example.com>"


def handled(desk, raw):
    ticket = desk.mail(raw)
    desk.work()
    return ticket


def texts(desk, ticket):
    return [message["text"] for message in desk.ticket(ticket)["messages"]]


def raw_mail(body, *headers):
    return "\r\n".join([f"From: {ANA}", *headers, "", body]).encode()


def test_1_an_absence_notice_is_kept_never_answered_and_voids_no_draft(desk, smtp):
    away = {"subject": "Automatic reply: Ticket 42", "auto_submitted": "auto-replied"}
    alone = desk.ticket(handled(desk, mail(SHIPPING, **away)))
    assert (alone["status"], alone["messages"][0]["kind"], smtp.received) == ("closed", "auto_reply", [])
    ticket = handled(desk, mail(REFUND, id=A1))
    revision = desk.ticket(ticket)["revision"]
    assert handled(desk, mail("Back Monday.", in_reply_to=A1, **away)) == ticket
    assert desk.decide(ticket, revision=revision).status_code == 202

    Console(desk).act(alone["id"], "undo")
    desk.work()
    desk.decide(alone["id"], "redraft")
    desk.work()
    assert desk.ticket(alone["id"])["draft"]["sources"][0]["article"] == "delivery-time"


def test_2_a_bounce_is_never_answered(desk, smtp):
    bounce = mail("No such user.", "MAILER-DAEMON@mx.example.com", subject="failure notice", return_path="<>")
    found = desk.ticket(handled(desk, bounce))
    assert (found["status"], found["messages"][0]["kind"], smtp.received) == ("closed", "bounce", [])


@pytest.mark.parametrize(
    ("sender", "threaded", "varies"),
    [("crm+{}@example.com", False, True), ("crm{}@example.com", False, False), ("crm{}@example.com", True, True)],
)
def test_3_a_loop_with_a_changing_sender_ends(desk, smtp, sender, threaded, varies):
    for number in range(MAIL.a_sender + 2):
        text, before = SHIPPING + "?" * number * varies + f" Case {number}0042", len(smtp.received)
        if threaded and number:
            handled(desk, answer_to(smtp.received[-1].message, text, sender.format(number)))
        else:
            handled(desk, mail(text, sender.format(number), subject="Delivery"))
        if len(smtp.received) == before:
            break
    assert 0 < len(smtp.received) <= MAIL.a_sender


def test_3_a_loop_on_one_ticket_ends_on_every_channel(desk, smtp, receiver):
    for number in range(OTHERS.a_ticket + 1):
        # As if each answer had differed. Otherwise the check for a repeated answer would end the loop first.
        desk.sql("UPDATE messages SET text = 'Earlier' WHERE author = 'assistant'")
        by_webhook = desk.ask(SHIPPING, "c")
        by_mail = handled(
            desk, mail(SHIPPING + "?" * number, id=f"<a{number}@example.com>", references="<a0@example.com>")
        )
    assert (len(receiver.posts), len(smtp.received)) == (OTHERS.a_ticket, MAIL.a_ticket)
    assert (desk.status(by_webhook), desk.status(by_mail)) == ("review", "review")


def test_4_mail_without_an_id_is_stored_once(desk):
    assert len({desk.mail(mail(text, subject="Hi")) for text in ("Help", "Help", "Something else")}) == 2
    assert desk.count("messages") == 2


def test_5_and_6_a_follow_up_joins_its_ticket_even_through_an_unknown_parent(desk):
    ticket = desk.mail(mail("One", id=A1))
    assert desk.mail(mail("Two", id="<a2@example.com>", in_reply_to=A1)) == ticket
    assert desk.mail(mail("Three", in_reply_to="<x9@example.org>", references=f"{A1} <x9@example.org>")) == ticket
    assert texts(desk, ticket) == ["One", "Two", "Three"]


def test_7_replies_carry_threading_headers(desk, smtp):
    ticket = handled(desk, mail(REFUND, id=A1))
    desk.decide(ticket, text="First")
    desk.work()
    desk.reply(ticket, "Second")
    desk.work()
    first, second = (received.message for received in smtp.received)
    assert first["Message-ID"] != second["Message-ID"]
    assert {(sent["In-Reply-To"], sent["References"], sent["Subject"]) for sent in (first, second)} == {
        (A1, A1, "Re: Question")
    }
    assert (first["Auto-Submitted"], smtp.received[0].text.endswith("The shop")) == (None, True)
    assert desk.mail(mail("Thanks", in_reply_to=first["Message-ID"])) == ticket


def test_8_a_stranger_never_joins_a_ticket(desk_with, smtp, model):
    desk = desk_with(model=model, **sending_through(smtp))
    hers = handled(desk, mail(f"{REFUND} My secret is walrus.", id=A1, subject="Invoice", in_reply_to=""))
    model.requests.clear()
    his = [
        handled(desk, mail(REFUND, BEN, **headers))
        for headers in ({"subject": "Invoice", "in_reply_to": ""}, {"subject": "Re: [#1] Invoice"}, {"in_reply_to": A1})
    ]
    assert len({hers, *his}) == 4
    assert model.requests
    assert "walrus" not in str([request.prompt for request in model.requests])
    # Nor by planting her mail's id on a ticket of his own.
    desk.mail(mail("Mine", BEN, id=A1, cc=ANA))
    assert desk.mail(mail("More of mine", in_reply_to=A1)) == hers


def test_9_the_reply_goes_to_the_requester_unless_staff_change_it(desk, smtp):
    ticket = handled(desk, mail(REFUND, id=A1, cc=BEN))
    assert handled(desk, mail("I would like that refund too", BEN, in_reply_to=A1, cc=ANA)) == ticket
    desk.decide(ticket, text="For Ana")
    desk.work()
    seen = desk.ticket(ticket)["revision"]
    Console(desk).act(ticket, "recipients", requester="Ana.Ruiz@example.com", cc=f"{BEN}; ")
    assert desk.reply(ticket, "Stale", revision=seen).status_code == 409
    desk.reply(ticket, "For both")
    desk.work()
    assert [received.recipients for received in smtp.received] == [[ANA], ["ana.ruiz@example.com", BEN]]


def test_10_11_13_14_and_15_awkward_content_keeps_its_words(desk):
    html = "Content-Type: text/html"
    mislabelled = "Content-Type: text/plain; charset=gb2312", "Content-Transfer-Encoding: quoted-printable"
    for raw, expected in [
        (raw_mail("=C4=E3=BA=C3=A8C", *mislabelled), "你好–"),
        (raw_mail("order\0 17", "Subject: =?utf-8?Q?a=00b?="), "order 17"),
        (raw_mail(f"<p>Hi{' ' * 500_000}there</p>", html), "Hi there"),
        (raw_mail(f"{'<div>' * 2000}Help{'</div>' * 2000}", html), "Help"),
        (raw_mail("<body><p>Printer is down</p></body>", html), "Printer is down"),
    ]:
        ticket = handled(desk, raw)
        assert (texts(desk, ticket), desk.status(ticket)) == ([expected], "review")
    (inline,) = texts(desk, desk.mail(mail("On Monday, Help wrote:\n> Which model?\nX200\n> Which colour?\nBlue")))
    assert ("X200" in inline, "Blue" in inline) == (True, True)


def test_12_a_huge_body_is_capped_on_the_page_and_in_the_prompt(desk_with, model):
    desk = desk_with(model=model)
    console, filler = Console(desk), "A" * 76 + "\n"
    for ticket in (desk.mail(raw_mail(f"{REFUND}\n{filler * 90_000}")), desk.write(f"{REFUND}\n{filler * 10_000}")):
        desk.work()
        page = console.get(f"/tickets/{ticket}").text
        assert (desk.status(ticket), len(page) < 100_000, "Shortened here" in page) == ("review", True, True)
    assert max(len(request.prompt) for request in model.requests) < 10_000


def test_16_a_refused_reply_is_shown_as_failed(desk, smtp):
    smtp.script("end", "451 4.3.0 Busy", "552 5.3.4 Message too big")
    found = desk.ticket(handled(desk, mail(SHIPPING, subject="Delivery")))
    assert (found["status"], len(found["messages"])) == ("review", 1)
    assert (found["deliveries"][0]["state"], found["deliveries"][0]["attempts"]) == ("failed", 2)
    assert "5.3.4 Message too big" in found["review_reason"]
