import io
import json
import zipfile

import numpy as np
import pytest

from tests.support.console import Console
from tests.support.mails import ANA, BEN, mail, sending_through
from tests.support.orders import REFUND_40
from tests.support.shop import COMPLAINT, REFUND, SHIPPING
from tests.support.smtp_server import SmtpServer
from tests.support.stores import tables_holding
from ticket_agent.knowledge.triage import training
from ticket_agent.knowledge.triage.training import train_if_stale
from ticket_agent.operations.privacy.retention import prune

MARKER = "xylofrob"


def stored_classifier(desk):
    weights = desk.value("SELECT weights FROM classifier_versions ORDER BY id DESC LIMIT 1")
    return b"" if weights is None else b"".join(part.tobytes() for part in np.load(io.BytesIO(weights)).values())


def train(desk):
    desk.sql("UPDATE classifier_versions SET created_at = now() - interval '1 hour'")
    assert train_if_stale(desk.database, desk.encoder)


@pytest.fixture
def marked(orders, desk_with, model):
    """Pass a marker string of Ana's through every part of the product that stores text."""
    desk = desk_with(model=model)
    rita = Console(desk)
    desk.bens = desk.mail(mail(REFUND, BEN, id="<ben@example.net>", cc=ANA))
    desk.mail(mail(f"I am in copy, {MARKER}.", in_reply_to="<ben@example.net>"))
    by_mail = desk.mail(mail(f"{REFUND} {MARKER}", attach={f"../{MARKER}.txt": ("text/plain", MARKER.encode())}))
    first = desk.ask(f"I want my money back for the {MARKER}, order A-1001", "c", subject=MARKER)
    rita.act(first, "notes", note=f"About the {MARKER}")
    orders.script.extend([(200, {"item": MARKER}), (201, {"item": MARKER})])
    rita.act(first, "lookups", tool="order", **{"order.order": "A-1001"})
    desk.decide(first, text=f"Refunded the {MARKER}.", category="complaints", call=REFUND_40)
    desk.work()
    desk.ask(f"As I told you, I want a refund for the {MARKER}.")
    desk.call("POST", f"/tickets/{first}/forks", {"checkpoint": desk.checkpoints(first)[1]["id"], "values": {}})
    desk.start_backtest()
    rita.act(by_mail, "spam", block="true")
    desk.work()
    train(desk)
    return desk


def test_an_erased_customer_is_in_no_store(marked, receiver):
    desk = marked
    everywhere = {"messages", "attachments", "mails", "checkpoint_blobs", "checkpoint_writes", "events", "outbox"}
    everywhere |= {"memories", "examples", "reviews", "backtest_cases", "ticket_words", "tickets"}
    assert tables_holding(desk.database, MARKER) >= everywhere
    assert "rules" in tables_holding(desk.database, ANA)
    learnt = stored_classifier(desk)

    assert Console(desk, "Rob", "reviewer").post("/settings/data/erase", email=ANA).status_code == 403
    assert desk.call("POST", "/customers/erase", {"email": ANA.upper()}).json()["tickets"] == 3
    assert desk.count("classifier_versions WHERE weights IS NOT NULL") == 0
    desk.work()
    assert tables_holding(desk.database, MARKER) == set()
    # Ben's own mail has Ana in Cc, and stays because it belongs to Ben.
    assert tables_holding(desk.database, ANA) == {"mails"}
    assert desk.count("checkpoints WHERE thread_id NOT IN (SELECT id::text FROM tickets)") == 0
    assert stored_classifier(desk) not in (learnt, b"")
    assert MARKER.encode() not in stored_classifier(desk).replace(b"\0", b"")

    bens = desk.ticket(desk.bens)
    assert ([said["text"] for said in bens["messages"]], bens["status"]) == ([REFUND], "review")
    assert desk.status(desk.ask(SHIPPING, customer={"email": BEN})) == "answered"
    assert desk.call("POST", "/customers/erase", {"email": ANA}).status_code == 404


def test_an_export_holds_all_of_one_customer_and_nothing_of_another(marked):
    answer = Console(marked, "Ada").post("/settings/data/export", email=ANA)
    archive = zipfile.ZipFile(io.BytesIO(answer.content))
    files = {name: archive.read(name) for name in archive.namelist()}
    tickets = [json.loads(content) for name, content in files.items() if name.endswith("ticket.json")]
    assert len(tickets) == 3
    for part in ("messages", "forks", "memories", "examples", "outbox", "events", "reviews"):
        assert any(MARKER in json.dumps(ticket[part]) for ticket in tickets), part
    assert all(ticket["ticket"]["checkpoints"] for ticket in tickets)
    assert [content for name, content in files.items() if "attachments" in name] == [MARKER.encode()]
    assert sum(name.endswith(".eml") for name in files) == 2 and not any("/../" in name for name in files)
    assert not any(b"From: ben@" in content for content in files.values())


def test_a_run_under_way_cannot_bring_an_erased_ticket_back(desk, receiver):
    desk.write(f"{SHIPPING} {MARKER}", customer={"id": "7", "email": ANA})
    claims = desk.claim()
    assert "id:7" in desk.call("POST", "/customers/erase", {"email": ANA}).json()["detail"]
    assert desk.call("POST", "/customers/erase", {"id": "7"}).status_code == 200
    desk.run(claims)
    desk.work()
    assert (tables_holding(desk.database, MARKER), receiver.posts) == (set(), [])


def test_retention_prunes_only_old_tickets_that_are_over(desk):
    old, waiting, revived = desk.ask(f"{SHIPPING} {MARKER}"), desk.ask(REFUND), desk.ask(SHIPPING, "c")
    for table in ("tickets", "messages", "events"):
        desk.sql(f"UPDATE {table} SET created_at = now() - interval '31 days'")
    desk.reply(revived, "One more thing.")
    desk.work()
    prune(desk.database, desk.settings)
    assert desk.status(old) == "answered"
    prune(desk.database, desk.settings.model_copy(update={"retention_days": 30}))
    assert [ticket["id"] for ticket in desk.tickets()] == [waiting, revived]
    assert tables_holding(desk.database, MARKER) == set()


def test_a_training_under_way_does_not_store_what_it_learnt_of_an_erased_customer(desk, monkeypatch):
    desk.decide(desk.ask(f"{REFUND} {MARKER}"), category="complaints")
    fit = training.fit

    def erasing_meanwhile(*lessons):
        assert desk.call("POST", "/customers/erase", {"email": ANA}).status_code == 200
        return fit(*lessons)

    monkeypatch.setattr(training, "fit", erasing_meanwhile)
    assert not training.train(desk.database, desk.encoder)
    assert stored_classifier(desk) == b""


def test_erasing_by_id_takes_the_block_on_their_address_along(desk, console):
    console.act(desk.ask(REFUND, customer={"id": "7", "email": ANA}), "spam", block="true")
    desk.call("POST", "/customers/erase", {"id": "7"})
    assert tables_holding(desk.database, ANA) == set()


def test_erasing_by_id_takes_their_address_out_of_rules_the_log_and_receipts(desk, console):
    ticket = desk.ask(REFUND, customer={"id": "7", "email": ANA.upper()})
    console.do("/settings/rules", field="sender", pattern=f"{ANA}, di{ANA[:-3]}org", action="close")
    console.do("/settings/rules", field="subject", pattern=f"mail for {ANA}", action="close")
    desk.sql("INSERT INTO receipts VALUES ('k', 'c', 'done', jsonb_build_object('path', '/?search=' || :a))", a=ANA)
    export = zipfile.ZipFile(io.BytesIO(console.post("/settings/data/export", id="7").content))
    assert len(json.loads(export.read("rules.json"))) == 2
    console.do("/settings/data/erase", id="7")
    assert (tables_holding(desk.database, ANA), desk.count("rules")) == (set(), 1)
    assert console.post(f"/tickets/{ticket}/pulse").status_code == 404


def test_tickets_are_sorted_straight_after_an_erasure(desk, console):
    console.do("/settings/incidents", text="A storm delays parcels.", categories=["shipping"], hours=1)
    desk.decide(desk.ask(f"{REFUND} {MARKER}"), category="complaints")
    train(desk)
    console.do("/settings/data/erase", email=ANA)
    complaint, late = (desk.ticket(desk.ask(text, customer={"email": BEN})) for text in (COMPLAINT, SHIPPING))
    assert (complaint["category"], complaint["draft"]) == ("complaints", None)
    assert "A storm delays parcels." in late["draft"]["text"]
    assert MARKER.encode() not in stored_classifier(desk).replace(b"\0", b"")


@pytest.fixture
def smtp():
    with SmtpServer() as running:
        yield running


def test_an_erased_address_leaves_the_tickets_on_which_it_was_a_recipient(desk_with, smtp):
    desk = desk_with(**sending_through(smtp))
    rita = Console(desk)
    answered, withdrawn, copied, addressed, decided = (desk.mail(mail(REFUND, BEN, id=f"<{n}@x>")) for n in range(5))
    desk.work()
    for ticket in (answered, withdrawn, copied, addressed, decided):
        rita.act(ticket, "recipients", requester=BEN, cc=ANA)
    for ticket in (answered, withdrawn):
        rita.act(ticket, "send", text="Refunded.")
    rita.act(withdrawn, "undo")
    desk.work()
    rita.act(withdrawn, "recipients", requester=BEN)
    desk.sql(
        "UPDATE tickets SET route = route || CAST(:r AS jsonb) WHERE id = :id",
        id=addressed,
        r=f'{{"reply_to": ["{ANA}"]}}',
    )
    rita.act(copied, "send", text="Copied.")
    rita.act(addressed, "send", text="Addressed.", to=ANA)
    desk.run()
    rita.act(decided, "send", text="Decided.")
    history = len(desk.checkpoints(answered))
    assert tables_holding(desk.database, ANA) >= {"tickets", "outbox", "events", "runs", "checkpoint_blobs"}

    rita.do("/settings/data/erase", email=ANA)
    desk.work()
    assert tables_holding(desk.database, ANA) == set()
    statuses = [desk.status(ticket) for ticket in (answered, withdrawn, copied, addressed, decided)]
    assert statuses == ["answered", "review", "answered", "review", "review"]
    assert [sent.message["Cc"] for sent in smtp.received] == [ANA, None]
    assert len(desk.checkpoints(answered)) == history
    rita.act(addressed, "send", text="Again.")
    desk.work()
    assert (smtp.received[-1].message["To"], rita.get(f"/tickets/{addressed}/history").status_code) == (BEN, 200)


def test_a_forwarders_words_are_exported_and_erased_after_the_requester_is_corrected(desk, console):
    ticket = desk.mail(mail(f"{REFUND} {MARKER}", subject=MARKER))
    desk.work()
    console.act(ticket, "recipients", requester=BEN)
    export = zipfile.ZipFile(io.BytesIO(console.post("/settings/data/export", email=ANA).content))
    assert json.loads(export.read("on-other-tickets/messages.json"))[0]["writer"]["email"] == ANA
    console.do("/settings/data/erase", email=ANA)
    assert tables_holding(desk.database, ANA) | tables_holding(desk.database, MARKER) == set()
