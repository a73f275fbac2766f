"""Who a mail is from, and where its reply goes."""

import json

import pytest

from tests.support.cli import run_cli
from tests.support.mail_accounts import USER
from tests.support.mails import (
    ANA,
    BEN,
    GENUINE,
    LISTED,
    answer_to,
    mail,
    passing,
    sending_through,
    through_group,
)
from tests.support.orders import REFUND_40
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.channels.email.intake import receive_sent
from ticket_agent.review.deadlines import enforce_deadlines

A1, NOREPLY, LEAD = "<a1@example.com>", "no-reply@forms.example.net", "lead@example.org"


def send_notices(desk):
    notice = {"text": "Soon", "after_minutes": 0, "since": "2020-01-01T00:00Z"}
    desk.sql("UPDATE installation SET commitments = CAST(:value AS jsonb)", value=json.dumps({"notice": notice}))
    enforce_deadlines(desk.database, desk.settings)
    desk.work()


def recipients(smtp):
    return [received.recipients for received in smtp.received]


def writers(ticket):
    return [(one["writer"]["email"], one["verified_by"]) for one in ticket["messages"] if one["author"] == "customer"]


def test_only_a_verified_sender_is_remembered_and_has_memory(desk_with, model, smtp):
    desk = desk_with(model=model, **sending_through(smtp))
    desk.mail(mail("I want a refund for the walrus teapot.", authentication_results=GENUINE))
    desk.mail(mail("I want a refund for the narwhal teapot."))
    desk.work()
    unverified = [
        mail("As I told you, refund it.", authentication_results="mx.example.org; dkim=pass header.d=example.net"),
        mail("As I told you, refund the pot.", authentication_results=GENUINE, reply_to=BEN),
        through_group("As I told you, refund the teapot."),
    ]
    genuine = mail("As I told you, I want a refund for the teapot.", authentication_results=GENUINE)
    for raw in (genuine, *unverified):
        model.requests.clear()
        desk.mail(raw)
        desk.work()
        prompts = " ".join(request.prompt for request in model.requests)
        assert ("As I told" in prompts, "walrus" in prompts, "narwhal" in prompts) == (True, raw is genuine, False)


def test_mail_through_the_teams_group_is_its_original_senders(handle, smtp):
    first = handle(through_group(SHIPPING, id=A1, subject="Delivery"))
    assert (first["customer"], first["verified"]) == ({"email": ANA, "name": "A Customer"}, False)
    assert (first["status"], recipients(smtp)) == ("answered", [[ANA]])

    # Her mail program answers to all, which includes herself.
    again = handle(through_group(REFUND, cc=ANA, in_reply_to=smtp.received[0].message["Message-ID"]))
    assert (again["id"], again["status"], again["messages"][-1]["author"]) == (first["id"], "review", "customer")
    herself = handle(mail("And the postage?", in_reply_to=A1, authentication_results=GENUINE, **LISTED))
    assert (herself["verified"], writers(herself)) == (True, [(ANA, None), (ANA, None), (ANA, "sender verdict")])


def test_only_the_teams_own_group_does_not_make_it_list_mail(handle, smtp):
    assert handle(mail(SHIPPING, subject="Delivery", **LISTED))["status"] == "answered"
    others = [
        mail(SHIPPING, BEN, **LISTED | {"list_id": "<news.example.net>"}),
        through_group(SHIPPING, NOREPLY),
        through_group(SHIPPING, BEN, auto_submitted="auto-generated"),
    ]
    assert ["machine" in handle(raw)["review_reason"] for raw in others] == [True] * 3
    assert recipients(smtp) == [[ANA]]


@pytest.mark.parametrize(
    "forged",
    [
        through_group(SHIPPING, cc=ANA, in_reply_to=A1, authentication_results=None),
        through_group(SHIPPING, cc=ANA, in_reply_to=A1, authentication_results="mx.example.org; dmarc=fail"),
        through_group(SHIPPING, cc=ANA, in_reply_to=A1, x_original_authentication_results="mx; dmarc=fail"),
        through_group(SHIPPING, cc=ANA, in_reply_to=A1, x_original_from=f"{ANA}, {BEN}"),
        mail(SHIPPING, BEN, in_reply_to=A1, x_original_from=ANA, authentication_results=passing(BEN), **LISTED),
    ],
    ids=["no verdict", "failed", "failed before the group", "two originals", "from a stranger"],
)
def test_forged_group_headers_gain_nothing(desk, handle, smtp, forged):
    hers = handle(mail(REFUND, id=A1, authentication_results=GENUINE))
    theirs = handle(forged)
    assert (theirs["id"] != hers["id"], theirs["customer"]["email"] != ANA, theirs["status"]) == (True, True, "review")
    assert (desk.ticket(hers["id"]), smtp.received) == (hers, [])


def test_a_customers_mail_that_is_filed_as_sent_answers_nothing(desk, handle):
    """Gmail files any mail as sent if it has the account's own address in From."""
    handle(mail(REFUND, id=A1))
    raw = through_group("Any news?", cc=ANA, in_reply_to=A1)
    with desk.database.transaction() as session:
        assert receive_sent(session, desk.settings, parse_mail(raw), raw) is None


def test_a_reply_to_a_form_goes_to_its_reply_to_and_never_by_itself(desk, handle, smtp):
    found = handle(mail(SHIPPING, NOREPLY, reply_to=BEN, authentication_results=passing(NOREPLY)))
    send_notices(desk)
    assert (found["reply_addresses"], found["verified"], smtp.received) == ([NOREPLY, BEN], False, [])
    desk.decide(found["id"])
    desk.work()
    assert recipients(smtp) == [[BEN]]
    assert handle(answer_to(smtp.received[0].message, REFUND, BEN))["id"] == found["id"]


@pytest.mark.parametrize("chosen", [ANA, BEN])
def test_the_reviewer_chooses_between_from_and_reply_to_once(desk, handle, smtp, chosen):
    found = handle(mail(REFUND, id=A1, reply_to=BEN))
    send_notices(desk)
    assert (found["reply_addresses"], "another address" in found["review_reason"]) == ([ANA, BEN], True)
    desk.decide(found["id"], to=chosen)
    desk.work()
    assert "another address" not in str(
        handle(mail("Also the postage?", in_reply_to=A1, reply_to=BEN))["review_reason"]
    )
    desk.decide(found["id"], text="Yes")
    desk.work()
    assert recipients(smtp) == [[chosen], [chosen]]

    moved = handle(mail(SHIPPING, in_reply_to=A1, reply_to="new@example.net"))
    assert (moved["status"], moved["reply_addresses"]) == ("review", [ANA, "new@example.net"])


def test_only_the_requester_can_ask_for_replies_elsewhere(handle):
    handle(mail(REFUND, id=A1, cc=BEN))
    handle(mail("Me too", BEN, in_reply_to=A1, reply_to="eve@example.net"))
    forged = {"authentication_results": "mx.example.org; dmarc=fail", "reply_to": "eve@example.net"}
    found = handle(mail("Write here", in_reply_to=A1, **forged))
    assert (len(found["messages"]), found["reply_addresses"]) == (3, [ANA])


def test_staff_who_answer_the_reply_to_from_their_own_program_have_answered(handle):
    handle(mail(REFUND, NOREPLY, id=A1, reply_to=BEN))
    assert handle(mail("Done.", USER, to=BEN, cc=USER, in_reply_to=A1))["status"] == "answered"


def test_reopened_machine_mail_gets_no_waiting_notice(desk, handle, console, smtp):
    found = handle(mail("Back on Monday", NOREPLY, auto_submitted="auto-replied"))
    console.act(found["id"], "undo")
    desk.work()
    send_notices(desk)
    assert (desk.status(found["id"]), smtp.received) == ("review", [])


def test_a_corrected_requester_leaves_each_message_its_writer(desk, handle, console, smtp):
    passed_on = {"subject": "Fwd: Refund", "authentication_results": passing(LEAD), "reply_to": "home@example.net"}
    ticket = handle(mail(f"Ben asks: {REFUND}", LEAD, id=A1, **passed_on))["id"]
    form = {"revision": desk.ticket(ticket)["revision"], "requester": BEN, "post_id": "1"}
    assert [console.post(f"/tickets/{ticket}/recipients", **form).status_code for _ in range(2)] == [303, 303]
    desk.decide(ticket)
    desk.work()
    assert (recipients(smtp), desk.ticket(ticket)["reply_addresses"]) == ([[BEN]], [BEN])

    handle(mail("He has called again.", LEAD, in_reply_to=A1, authentication_results=passing(LEAD)))
    found = handle(answer_to(smtp.received[0].message, "Where do I send it?", BEN))
    assert (found["id"], found["customer"]["email"]) == (ticket, BEN)
    assert writers(found) == [(LEAD, None), (LEAD, "sender verdict"), (BEN, None)]


@pytest.mark.parametrize("change", [{"requester": BEN}, {"requester": ANA, "cc": BEN}])
def test_new_recipients_stop_the_action_with_its_reply(desk_with, orders, smtp, change):
    desk = desk_with(**sending_through(smtp))
    ticket = desk.mail(mail(REFUND, authentication_results=GENUINE))
    desk.work()
    assert desk.decide(ticket, text="I have refunded $40.", call=REFUND_40).status_code == 202
    desk.run()
    body = {"revision": desk.ticket(ticket)["revision"], **change, "cc": [BEN] * ("cc" in change)}
    assert desk.call("POST", f"/tickets/{ticket}/recipients", body).is_success
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], orders.refunds, smtp.received) == ("review", [], [])
    # The refund was Ana's, so it is offered again only while the ticket is hers.
    assert ("$40" in found["draft"]["text"]) == (change["requester"] == ANA)


def test_a_reply_made_from_one_customers_past_does_not_come_back_for_another(desk_with, model, smtp):
    desk = desk_with(model=model, **sending_through(smtp))
    for text in ("I want a refund for the walrus teapot.", "As I told you, I want a refund for the teapot."):
        ticket = desk.mail(mail(text, authentication_results=GENUINE))
        desk.work()
    desk.decide(ticket, text="About your walrus teapot")
    desk.run()
    body = {"revision": desk.ticket(ticket)["revision"], "requester": BEN, "cc": []}
    assert desk.call("POST", f"/tickets/{ticket}/recipients", body).is_success
    desk.work()
    found = desk.ticket(ticket)
    assert (found["status"], "walrus" in str(found["draft"]), smtp.received) == ("review", False, [])
    assert desk.events(ticket, "reply_voided")[0]["reply"]["text"] == "About your walrus teapot"


def test_a_chosen_address_does_not_outlive_a_corrected_requester(desk, handle, console, smtp):
    ticket = handle(mail(REFUND, NOREPLY, reply_to="ben@exmaple.example"))["id"]
    desk.decide(ticket)
    desk.run()
    console.act(ticket, "recipients", requester=BEN)
    desk.work()
    desk.decide(ticket)
    desk.work()
    assert recipients(smtp) == [[BEN]]


def test_past_mail_has_the_same_writers_verdicts_and_reading(desk, settings, tmp_path):
    mails = [
        through_group("My lamp is broken.", BEN, id="<b1@example.net>", date="Mon, 1 Jun 2026 08:00:00 +0000"),
        mail(REFUND, id=A1, authentication_results=GENUINE, date="Mon, 1 Jun 2026 09:00:00 +0000"),
        mail(
            f"Ana wrote:\n> {REFUND}\n> It is order 77.",
            in_reply_to=A1,
            authentication_results=GENUINE,
            date="Mon, 1 Jun 2026 10:00:00 +0000",
        ),
    ]
    (tmp_path / "old.mbox").write_bytes(b"".join(b"From x Mon Jun  1 09:00:00 2026\n" + raw + b"\n" for raw in mails))
    run_cli(settings.model_copy(update={"mail_from": USER}), "mail", "import", tmp_path / "old.mbox")
    his, hers = desk.tickets()
    assert (writers(his), his["verified"]) == ([(BEN, None)], False)
    assert (writers(hers), hers["verified"]) == ([(ANA, "sender verdict")] * 2, True)
    assert hers["messages"][1]["text"] == f"> {REFUND}\nIt is order 77."
