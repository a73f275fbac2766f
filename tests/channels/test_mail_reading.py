"""A customer's words reach the ticket, wherever in the mail they stand."""

import pytest

from tests.support.mails import answer_to, mail, sending_through
from tests.support.shop import REFUND, SHIPPING
from tests.support.smtp_server import HANG_UP

A1 = "<a1@example.com>"
QUESTIONS = "Is the cable damaged?\nDid you keep the box?\nMay we call you?"


def quoting(text):
    return "On 5 January 2026 at 09:00, Shop wrote:\n" + "".join(f"> {line}\n" for line in text.split("\n"))


def latest(ticket):
    return ticket["messages"][-1]["text"]


def test_a_subject_alone_closes_nothing(handle, smtp):
    subjects = {
        "ana@example.com": "Out of office: please deliver order 881 to my neighbour",
        "postmaster@example.com": "Undeliverable: my order came back to you",
    }
    for sender, subject in subjects.items():
        found = handle(mail(REFUND, sender, subject=subject))
        assert (found["status"], found["messages"][0]["kind"]) == ("review", "message")
    assert (handle(mail(SHIPPING, subject="Automatic reply: Delivery"))["status"], smtp.received) == ("review", [])


def test_a_quotation_is_compared_with_the_reply_as_it_was_sent(desk, handle, smtp):
    desk.decide(handle(mail(REFUND))["id"], text=QUESTIONS)
    desk.work()
    sent, text = smtp.received[0].message, smtp.received[0].text
    assert latest(handle(answer_to(sent, f"I will look.\n\n{quoting(text)}"))) == "I will look."

    between = quoting(text).replace("damaged?\n", "damaged?\nNo\n").replace("box?\n", "box?\nYes\n")
    assert latest(handle(answer_to(sent, between))) == "> Is the cable damaged?\nNo\n\n> Did you keep the box?\nYes"
    inside = quoting(text.replace("call you?", "call you?\nAfter five, on 555 0100."))
    assert latest(handle(answer_to(sent, inside))) == "> May we call you?\nAfter five, on 555 0100."
    outlook = "From: Shop\nSent: Monday\nTo: Ana\nSubject: Re: Question\n\n" + text.replace("box?", "box? In the attic")
    assert latest(handle(answer_to(sent, f"Hello\n\n{outlook}"))) == "Hello\n\nDid you keep the box? In the attic"


def test_a_reply_whose_outcome_is_unknown_counts_as_known_text(desk, handle, smtp):
    smtp.script("end", HANG_UP)
    desk.decide(handle(mail(REFUND))["id"], text=QUESTIONS)
    desk.work()
    (received,) = smtp.received
    assert latest(handle(answer_to(received.message, f"No\n\n{quoting(received.text)}"))) == "No"


def test_what_the_answered_mail_itself_quoted_counts_as_known_text(handle):
    first = f"{REFUND}\n\n{quoting('Your order has been shipped and is on its way.')}"
    assert latest(handle(mail(first, id=A1, subject="Re: Your order"))) == REFUND
    assert latest(handle(mail(f"Any news?\n\n{quoting(first)}", in_reply_to=A1))) == "Any news?"


def test_a_request_typed_into_a_quotation_decides_the_category(handle, smtp):
    handle(mail(SHIPPING, subject="Delivery"))
    inside = quoting(f"{REFUND}\n\n{smtp.received[0].text}")
    found = handle(answer_to(smtp.received[0].message, f"It came today.\n\n{inside}"))
    assert (found["status"], found["category"]) == ("review", "refunds")


def test_a_request_at_the_end_of_a_long_mail_reaches_triage_and_the_model(desk_with, model, smtp):
    desk = desk_with(model=model, **sending_through(smtp))
    ticket = desk.mail(mail("12:00:01 0x1f 200\n" * 5000 + f"\n{REFUND}"))
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], found["category"]) == ("review", "refunds")
    assert f"{REFUND}\n</message>" in model.requests[-1].prompt


@pytest.mark.parametrize(("id", "added"), [(A1, b"Received: by mx2.example.org\r\n"), (None, b"")])
def test_a_mail_that_an_earlier_release_read_differently_is_still_a_repeat(desk, id, added):
    raw = mail(REFUND, id=id)
    ticket = desk.mail(raw)
    desk.sql("UPDATE mails SET key = 'earlier'")
    desk.sql("UPDATE messages SET delivery_key = 'mail:earlier'")
    desk.sql("UPDATE tickets SET conversation = 'mail earlier'")
    assert (desk.mail(added + raw), len(desk.ticket(ticket)["messages"])) == (ticket, 1)
    assert desk.mail(mail(SHIPPING, id=id)) != ticket
