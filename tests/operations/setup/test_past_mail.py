from datetime import UTC, datetime

import pytest

from tests.knowledge.test_commands import run
from tests.support.console import Console
from tests.support.mails import ANA, BEN, mail
from ticket_agent.base.errors import InvalidInput
from ticket_agent.channels.email.history import Envelope, possible_staff

DESK, RITA, ROB = "help@shop.example", "rita@shop.example", "rob@shop.example"


def at(hour):
    return datetime(2026, 1, 5, hour, tzinfo=UTC)


RECEIVED = [
    mail("Where is it?", ANA, to=DESK, id="<a@x>", date=at(8)),
    mail("Can I pay later?", BEN, to=DESK, id="<b@x>", date=at(9)),
]
SENT = [
    mail("It ships today.", RITA, to=ANA, id="<ra@x>", in_reply_to="<a@x>", date=at(10)),
    mail("Within a month.", RITA, to=BEN, id="<rb@x>", in_reply_to="<b@x>", date=at(11)),
]


@pytest.fixture
def admin(desk_with):
    return Console(desk_with(shop=False))


def upload(admin, mails, **fields):
    files = [("uploads", (f"{number}.eml", raw)) for number, raw in enumerate(mails)]
    return admin.post("/setup/past-mail", uploads=files, **fields)


def authors(desk):
    return sorted([message["author"] for message in ticket["messages"]] for ticket in desk.tickets())


@pytest.mark.parametrize(
    ("mails", "named", "suspects"),
    [
        # Each mail is its writer, its recipients, and the place of the mail that it answers.
        ([(ANA, [DESK], None), (DESK, [ANA], 0), (ANA, [DESK], 1)], [], [DESK]),
        ([(ANA, [DESK], None), (DESK, [ANA], 0), (ANA, [DESK], 1)], [DESK], []),
        ([(ANA, [DESK], None), (RITA, [ANA, DESK], 0), (ANA, [RITA], 1), (ROB, [ANA], 2)], [DESK], [RITA, ROB]),
        ([(ANA, [DESK], None), (RITA, [ANA], 0)], ["@shop.example"], []),
        ([(RITA, [ANA], None), (RITA, [BEN], None), (ANA, [RITA], 0)], [], [RITA]),
        ([(RITA, [ANA], "lost"), (RITA, [BEN], "lost")], [], [RITA]),
        ([(ANA, [DESK], "lost"), (BEN, [DESK], None)], [], []),
    ],
    ids=["unnamed", "named", "own addresses", "domain", "staff wrote first", "only sent", "only received"],
)
def test_those_who_answered_customers_are_found(mails, named, suspects):
    envelopes = [
        Envelope(str(place), None if parent is None else str(parent), parent is not None, writer, tuple(recipients))
        for place, (writer, recipients, parent) in enumerate(mails)
    ]
    assert sorted(possible_staff(envelopes, named)) == suspects


def test_unnamed_staff_are_asked_for_before_anything_is_stored(admin):
    refused = upload(admin, RECEIVED + SENT, staff=DESK)
    assert (refused.status_code, f"{RITA} (2 mails)" in refused.text, admin.desk.count("tickets")) == (422, True, 0)
    upload(admin, RECEIVED + SENT, staff=f"{DESK}; {RITA}")
    assert authors(admin.desk) == [["customer", "staff"]] * 2


def test_an_import_is_taken_back_and_importing_again_mends_it(settings, admin, tmp_path):
    for number, raw in enumerate(RECEIVED + SENT):
        (tmp_path / f"{number}.eml").write_bytes(raw)
    with pytest.raises(InvalidInput, match=f"{RITA}.*--staff"):
        run(settings, "mail", "import", tmp_path)
    run(settings, "mail", "import", tmp_path, "--no-other-staff")
    assert "take back import 1" in run(settings, "mail", "import", tmp_path, "--staff", RITA)
    assert run(settings, "mail", "imports").endswith("by command line: 4 from customers, 0 from staff\n")

    assert run(settings, "mail", "take-back", 1) == "Removed 4 mails.\n"
    assert [admin.desk.count(table) for table in ("tickets", "mails", "ticket_words")] == [0, 0, 0]
    run(settings, "mail", "import", tmp_path, "--staff", RITA)
    assert authors(admin.desk) == [["customer", "staff"]] * 2
    assert "took back import 1" in admin.get("/settings/audit").text


def test_taking_back_leaves_other_imports_and_tickets_that_have_been_in_use(admin):
    upload(admin, RECEIVED, staff=RITA)
    upload(admin, SENT, staff=RITA)
    admin.desk.mail(mail("Still waiting.", ANA, in_reply_to="<ra@x>"))
    assert "Import 2</strong>: 0 from customers, 2 from your team" in admin.get("/setup/past-mail").text

    assert admin.desk.count("ticket_words WHERE words::text LIKE '%month%'") == 1
    admin.do("/setup/past-mail/take-back", number=2)
    assert authors(admin.desk) == [["customer"], ["customer", "staff", "customer"]]
    assert admin.desk.count("ticket_words WHERE words::text LIKE '%month%'") == 0
    admin.do("/setup/past-mail/take-back", number=1)
    assert authors(admin.desk) == [["customer", "staff", "customer"]]
    assert Console(admin.desk, "Rob", "reviewer").post("/setup/past-mail/take-back", number=1).status_code == 403
