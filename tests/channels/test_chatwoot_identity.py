import pytest

from tests.support.chatwoot import Chatwoot

ANA = {"id": 7, "name": "Ana Ruiz", "email": "ana@example.com", "identifier": "user-7"}
VISITOR = {"id": 9, "name": "quiet-sun-12", "email": None, "identifier": None}
EVE = {"id": 11, "name": "Eve", "email": "eve@example.net", "identifier": "user-11"}
HERS = "The walrus teapot arrived cracked and I want a refund for it."
AGAIN = "As I told you, I want a refund for the teapot."


@pytest.fixture
def chatwoot():
    with Chatwoot() as running:
        yield running


@pytest.fixture
def desk(desk_with, chatwoot, model, orders):
    return desk_with(model=model, **chatwoot.settings)


@pytest.fixture
def write(desk, chatwoot, model):
    """Returns the ticket, whether the remembered walrus reached a prompt, and whether tools were offered."""

    def written(text, sender, number, **how):
        model.requests.clear()
        assert chatwoot.notify(desk.http, chatwoot.message(text, sender, number=number, **how)).status_code == 204
        desk.work()
        assert model.requests
        (ticket,) = (one for one in desk.tickets() if one["conversation"].endswith(f":c{number}"))
        remembered = any("walrus" in request.prompt for request in model.requests)
        return ticket, (remembered, any("order" in request.tools for request in model.requests))

    return written


def test_a_visitor_who_types_a_customers_address_gets_nothing_of_theirs(write):
    write(HERS, ANA, 1, signed=True)
    write("Hello, I want a refund.", VISITOR, 2)
    for number, contact in ((2, ANA), (2, ANA | {"name": "Ana R.", "email": "eve@example.net"}), (3, ANA)):
        ticket, given = write(AGAIN, contact, number)
        assert (ticket["verified"], given) == (False, (False, False))
    assert write(AGAIN, ANA, 4, signed=True)[1] == (True, True)


def test_what_such_a_visitor_wrote_is_not_remembered_for_the_customer(write):
    write(HERS, ANA, 1)
    assert write(AGAIN, ANA, 2, signed=True)[1] == (False, True)


def test_a_visitor_who_signs_in_becomes_the_customer_and_earlier_words_keep_their_writer(write):
    write(HERS, ANA, 1, signed=True)
    write("Hello, I want a refund.", VISITOR, 2)
    ticket, given = write(AGAIN, ANA, 2, signed=True)
    assert (ticket["customer"]["id"], given) == ("chatwoot:1:7", (True, True))
    assert [(one["writer"]["id"], one["verified_by"]) for one in ticket["messages"]] == [
        ("chatwoot:1:9", None),
        ("chatwoot:1:7", "chatwoot"),
    ]


def test_a_signed_in_visitor_who_is_merged_into_another_contact_is_not_that_contact(write):
    write(HERS, ANA, 1, signed=True)
    write("Hello, I want a refund.", EVE, 2, signed=True)
    for _ in range(2):
        ticket, given = write(AGAIN, ANA, 2, signed=True)
        assert (ticket["customer"]["email"], given) == (EVE["email"], (False, False))


def test_a_second_login_on_a_contact_counts_once_staff_have_confirmed_it(desk, write):
    write(HERS, ANA, 1, inbox="Whatsapp", account="15550001")
    assert write(AGAIN, ANA, 2, inbox="Whatsapp", account="15550001")[1] == (True, True)
    ticket, given = write(AGAIN, ANA, 3, inbox="Whatsapp", account="15550666")
    assert given == (False, False)
    confirmed = desk.call("POST", f"/tickets/{ticket['id']}/verification", {"revision": ticket["revision"]})
    assert confirmed.is_success, confirmed.text
    assert write(AGAIN, ANA, 4, inbox="Whatsapp", account="15550666")[1] == (True, True)


def test_only_inboxes_that_vouch_for_an_account_verify_it(desk_with, chatwoot):
    desk = desk_with(shop=False, **chatwoot.settings)
    inboxes = [
        ("Telegram", "771", False, True),
        ("TwilioSms", "whatsapp:+15550001", False, True),
        ("Api", "a-uuid", True, True),
        ("Api", "a-uuid", False, False),
        ("TwilioSms", "+15550001", False, False),
        ("Email", "ana@example.com", False, False),
        ("NotInventedYet", "1", False, False),
    ]
    for number, (inbox, account, signed, _) in enumerate(inboxes):
        how = {"number": number, "inbox": inbox, "account": account, "signed": signed}
        chatwoot.notify(desk.http, chatwoot.message("Hello", {"id": number}, **how))
    assert [ticket["verified"] for ticket in desk.tickets()] == [verified for *_, verified in inboxes]
