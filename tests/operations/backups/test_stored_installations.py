"""Every backup in stored/ must open, and its paused tickets resume, on every later version. Never remake one.

145f418.json holds that backup's credentials, and what the API of 145f418 showed of its tickets when it was made.
"""

import base64
import html
import json
import re
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urldefrag

import httpx
import pytest

from tests.support.api import Api
from tests.support.chatwoot import Chatwoot
from tests.support.console import Console
from tests.support.desk import open_desk
from tests.support.installation import running_installation
from tests.support.mails import sending_through
from tests.support.orders import REFUND_40, OrderService
from tests.support.shop import REFUND, SHIPPING
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import wait_for
from ticket_agent.base.settings import Settings
from ticket_agent.operations.backups.archive import load_dump, open_archive
from ticket_agent.operations.backups.restore import restore
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.processes import Supervisor
from ticket_agent.operations.stack.servers import start_servers
from ticket_agent.storage.database import Database

STORED = Path(__file__).with_name("stored")
RECORD = json.loads((STORED / "145f418.json").read_text())
THEN = RECORD["tickets"]
ID = {name: ticket["id"] for name, ticket in THEN.items()}
PAUSED = [name for name, ticket in THEN.items() if ticket["status"] == "review"]
FILES = {
    "form.pdf": b"%PDF a form",
    "receipt.pdf": b"%PDF a receipt",
    "box.png": b"\x89PNG",
    "bounced.pdf": b"%PDF bounced",
}


@pytest.fixture
def restored(servers, encoder, receiver, tmp_path):
    @contextmanager
    def opened(version, **changes):
        with servers.fresh_settings(tmp_path, migrated=False) as settings:
            restore(settings, STORED / f"{version}.zip")
            settings = settings.model_copy(update={"reply_url": receiver.url} | changes)
            with closing(Database(settings)) as database, open_desk(settings, database, encoder) as desk:
                yield desk

    return opened


def shown(api, ticket_id):
    """Return the ticket in the form that 145f418.json records."""
    ticket = api.read(f"/tickets/{ticket_id}?notes=true")
    plain = ("id", "channel", "status", "category", "customer", "review_reason", "failure", "spam")
    return {name: ticket[name] for name in plain} | {
        "draft": ticket["draft"] and ticket["draft"]["text"],
        "messages": [
            [message["author"], message["kind"], message["text"], *(file["name"] for file in message["attachments"])]
            for message in ticket["messages"]
        ],
        "checkpoints": len(api.checkpoints(ticket_id)),
    }


def assert_the_retried_reply_arrived_once(receiver):
    [post] = [post for post in receiver.posts if post.data.get("ticket") == ID["being retried"]]
    [file] = post.data["attachments"]
    assert (post.id, post.data["text"]) == (RECORD["retried_webhook_id"], "Here is your label.")
    assert (file["name"], base64.b64decode(file["content"])) == ("label.pdf", b"%PDF a label")


def test_a_backup_of_0_1_0_opens_whole_and_its_paused_tickets_resume(restored, receiver, tmp_path):
    with OrderService() as orders:
        orders.declare(Settings(home=tmp_path))
        with restored("0.1.0") as desk:
            console, tickets = Console(desk, "Later"), {one["subject"]: one for one in desk.tickets()}
            statuses = {subject: ticket["status"] for subject, ticket in tickets.items()}
            paused = ["quoted", "no draft", "second turn", "proposal"]
            assert statuses == dict.fromkeys([*paused, "attachment"], "review") | {
                "automatic": "answered",
                "unseen": "queued",
            }
            for ticket in tickets.values():
                for page in ("", "/history"):
                    assert console.get(f"/tickets/{ticket['id']}{page}").status_code == 200
            with_file, said = tickets["attachment"]["id"], tickets["attachment"]["messages"][0]
            assert desk.call("GET", f"/tickets/{with_file}/files/{said['attachments'][0]['id']}").content == b"receipt"
            assert desk.checkpoints(tickets["second turn"]["id"])[-1]["values"]["summary"]["facts"]

            desk.call("POST", "/sending/release")
            extras = {"no draft": {"text": "By hand"}, "proposal": {"call": REFUND_40}}
            for subject in paused:
                assert desk.checkpoints(tickets[subject]["id"])[-1]["next"] == ["human"]
                assert desk.decide(tickets[subject]["id"], **extras.get(subject, {})).status_code == 202
            desk.decide(with_file, "redraft")
            desk.work()
            for subject in paused:
                draft = tickets[subject]["draft"]
                assert receiver.texts(tickets[subject]["id"]) == [draft["text"] if draft else "By hand"]
            assert len(orders.refunds) == 1
            assert all(desk.ticket(tickets[subject]["id"])["draft"] for subject in ("attachment", "unseen"))


def test_a_backup_of_145f418_restores_whole(restored):
    with restored("145f418") as desk:
        assert len(desk.tickets()) == RECORD["ticket_count"]
        # A restore hands a mail that was on its way to staff, which the test of resuming shows.
        for name in THEN.keys() - {"mail being retried"}:
            assert shown(desk, ID[name]) == THEN[name], name
            for message in desk.ticket(ID[name])["messages"]:
                for file in message["attachments"]:
                    content = desk.call("GET", f"/tickets/{ID[name]}/files/{file['id']}").content
                    assert content.startswith(FILES[file["name"]])

        forks = [desk.read(f"/tickets/{ID[name]}/forks")["items"] for name in ("paused webhook", "fork adopted")]
        assert [(fork["status"], fork["category"], fork["draft"]["text"], fork["adopted"]) for [fork] in forks] == [
            ("done", "shipping", THEN["paused webhook"]["draft"], False),
            ("done", "shipping", THEN["fork adopted"]["draft"], True),
        ]
        corrections = {item["ticket_id"]: item["correction"] for item in desk.read("/recalls/1")["items"]}
        assert corrections.keys() == {ID[name] for name in THEN if name.startswith("correction")}
        assert corrections[ID["correction in review"]] == "in_review"
        backtest = desk.read("/backtests/1")
        assert (backtest["status"], backtest["tickets"], backtest["counts"]["more"]) == ("done", 29, 23)
        autonomy = desk.read("/autonomy")
        assert (autonomy["enabled"], autonomy["categories"], autonomy["budget"]) == (True, ["account"], 0.25)
        assert (autonomy["certificate"]["threshold"], autonomy["certificate"]["reviewed"]) == (0.2, 20)
        [refund] = desk.read(f"/tickets/{ID['refunded']}/actions")["items"]
        assert refund["outcome"] == "done"

        console = Console(desk, "Later")
        expected = {
            f"/tickets/{ID['paused webhook']}": ["She called about this too."],
            f"/tickets/{ID['mail with files']}": ["receipt.pdf", "box.png", "waiting.pdf"],
            f"/tickets/{ID['mail that passed']}": ["colleague@example.com"],
            "/articles/edit?id=goodwill": ["Ask a lead"],
            "/settings/tokens": ["Help page", "Nightly report"],
            "/settings/rules": ["backlinks", "spam@example.com"],
            "/settings/saved-replies": ["Thank you for waiting."],
        }
        for name in PAUSED:
            expected.setdefault(f"/tickets/{ID[name]}", []).append(THEN[name]["review_reason"])
        for path, texts in expected.items():
            page = html.unescape(console.get(path).text)
            assert [text for text in texts if text not in page] == [], path


def test_the_mail_of_145f418_keeps_memory_and_tools_only_where_its_sender_is_known(restored):
    with restored("145f418") as desk:
        names = ("mail that passed", "mail with no verdict", "forged mail", "contact form", "forwarded", "Chatwoot")
        tickets = {name: desk.ticket(ID[name]) for name in names}
        assert [name for name in names if tickets[name]["verified"]] == ["mail that passed", "forwarded"]
        writers = [tickets[name]["messages"][0]["writer"]["email"] for name in ("contact form", "forwarded")]
        assert writers == ["jo@example.com", "forwarded@example.com"]


def test_the_credentials_and_delivery_keys_of_145f418_still_work(restored):
    with restored("145f418") as desk:
        form, report = (Api(desk.http, token, RECORD["webhook_secret"]) for token in RECORD["tokens"].values())
        assert [api.call("PUT", "/auto-send", {"stopped": False}).is_success for api in (form, report)] == [False, True]
        message = {"customer": THEN["paused API"]["customer"], "subject": "paused API", "text": REFUND}
        repeats = [
            desk.http.post("/api/v1/tickets", json=message, headers=form.auth | {"idempotency-key": "order-17"}),
            form.webhook({"customer": {"id": "c-18"}, "subject": "known webhook id", "text": REFUND}, "msg_18"),
        ]
        assert [answer.json().get("id") for answer in repeats] == [ID["paused API"], ID["known webhook id"]]
        assert len(desk.tickets()) == RECORD["ticket_count"]
        signed_in = desk.http.post("/sign-in", data={"email": "ben@example.org", "password": "a stored password"})
        assert (signed_in.status_code, signed_in.headers["location"]) == (303, "/")


def test_every_page_of_a_backup_of_145f418_opens(restored):
    with restored("145f418") as desk:
        console, seen = Console(desk, "Later"), set()
        waiting = {"/", "/recalls/1", *(f"/tickets/{ticket}" for ticket in ID.values())}
        while waiting:
            seen.add(path := waiting.pop())
            page = console.get(path)
            assert page.status_code in (200, 303) and "/sign-in" not in page.headers.get("location", ""), path
            if page.headers.get("content-type", "").startswith("text/html"):
                links = {
                    urldefrag(html.unescape(link)).url for link in re.findall(r'<a [^>]*href="(/[^"]*)', page.text)
                }
                waiting |= {link for link in links - seen if is_a_new_page(link, found_on=path)}
        kinds = ("/history/", "/forks/", "/original", "/files/", "/backtests/1", "/articles/edit", "/settings/audit")
        assert [kind for kind in kinds if not any(kind in path for path in seen)] == []


def is_a_new_page(link, found_on):
    """Whether to crawl a link. Only one filter is followed at a time, and unnamed tickets, all alike, are skipped."""
    if link.startswith("/tickets/"):
        return link.split("/")[2] in ID.values() and "?" not in link
    return "?" not in link or "?" not in found_on


def test_the_paused_tickets_of_a_backup_of_145f418_resume(restored, receiver):
    with (
        SmtpServer() as smtp,
        Chatwoot() as chatwoot,
        restored("145f418", **sending_through(smtp), **chatwoot.settings) as desk,
    ):
        desk.call("POST", "/sending/release")
        desk.work()
        assert_the_retried_reply_arrived_once(receiver)
        assert receiver.texts(ID["decided"]) == ["Yes, send it back."]
        assert desk.ticket(ID["unseen"])["draft"]["text"] == THEN["paused webhook"]["draft"]
        doubted = desk.ticket(ID["mail being retried"])
        assert (doubted["status"], doubted["draft"]["text"]) == ("review", "Your label is attached.")
        assert smtp.received == []

        # These two cite an article that has changed since, so they are drafted again.
        texts = {name: THEN[name]["draft"] or "By hand" for name in PAUSED}
        for name in ("written by a model", "model failed"):
            assert desk.decide(ID[name], "redraft").status_code == 202
            texts[name] = THEN["paused webhook"]["draft"]
        desk.work()
        for name in PAUSED:
            assert desk.checkpoints(ID[name])[-1]["next"] == ["human"], name
            approved = desk.decide(ID[name], **({} if THEN[name]["draft"] else {"text": "By hand"}))
            assert approved.status_code == 202, (name, approved.text)
        desk.work()
        for name in PAUSED:
            arrived = {
                "email": [
                    mail.text for mail in smtp.received if THEN[name]["customer"].get("email") in mail.recipients
                ],
                "chatwoot": chatwoot.shown(private=False),
            }.get(THEN[name]["channel"], receiver.texts(ID[name]))
            assert (desk.status(ID[name]), arrived) == ("answered", [texts[name]]), name

        blocked = desk.ask(SHIPPING, customer=THEN["spam"]["customer"])
        assert (desk.status(blocked), desk.ticket(desk.ask(SHIPPING))["category"]) == ("closed", "shipping")


def test_the_corrections_of_145f418_are_still_corrections(restored, receiver):
    with restored("145f418") as desk:
        desk.call("POST", "/sending/release")
        waiting = ID["correction in review"]

        def states():
            return {item["ticket_id"]: item["correction"] for item in desk.read("/recalls/1")["items"]}

        expected = {"in review": "in_review", "sent": "sent", "dismissed": "owed", "waits": "ticket_open"}
        assert states() == {ID[f"correction {name}"]: state for name, state in expected.items()}
        desk.decide(waiting, "redraft")
        desk.work()
        assert (states()[waiting], desk.ticket(waiting)["draft"]["text"]) == (
            "in_review",
            THEN["correction in review"]["draft"],
        )
        desk.decide(waiting, text="In my own words: we were wrong.")
        desk.work()
        assert states()[waiting] == "sent"


def test_a_home_of_145f418_upgrades_in_place_at_up(tmp_path, encoder, receiver):
    supervisor = Supervisor(tmp_path, print)
    try:
        old = start_servers(supervisor, Settings(home=tmp_path), database_only=True)
        with open_archive(STORED / "145f418.zip") as (archive, manifest):
            load_dump(old, archive, manifest)
        # Loading a dump sets the restore hold, but this test stands for a home that was never restored.
        with closing(Database(old)) as database, database.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE installation SET held = false")
    finally:
        supervisor.stop()

    with SmtpServer() as smtp:
        chosen = Settings(home=tmp_path, workers=1, reply_url=receiver.url, **sending_through(smtp))
        with running_installation(tmp_path, settings_variables(chosen)) as up, httpx.Client(base_url=up.url) as http:
            [backup] = (tmp_path / "backups").glob("before-migration-*")
            assert str(backup) in up.output
            assert json.loads(zipfile.ZipFile(backup).read("manifest.json"))["revision"] == manifest.revision

            api = Api(http, RECORD["tokens"]["command line"], RECORD["webhook_secret"])
            assert [shown(api, ID[name]) for name in PAUSED] == [THEN[name] for name in PAUSED]
            approved = ["paused webhook", "paused API", "mail that passed"]
            assert [api.decide(ID[name]).status_code for name in approved] == [202] * 3
            wait_for(lambda: not api.tickets("queued") and not api.tickets("sending"), explain=lambda: up.output)
            under_way = ["being retried", "mail being retried", "decided"]
            assert {api.status(ID[name]) for name in approved + under_way} == {"answered"}
            assert api.ticket(ID["unseen"])["draft"]

    assert_the_retried_reply_arrived_once(receiver)
    assert [receiver.texts(ID[name]) for name in approved[:2]] == [[THEN[name]["draft"]] for name in approved[:2]]
    mails = [(mail.text, [part.get_filename() for part in mail.message.iter_attachments()]) for mail in smtp.received]
    assert sorted(mails) == [(THEN["mail that passed"]["draft"], []), ("Your label is attached.", ["mailed.pdf"])]


def test_stored_drafts_keep_their_files(restored):
    with restored("145f418") as desk:
        console = Console(desk, "Later")
        for name, content in (("bounced", b"%PDF bounced"), ("mail with files", b"%PDF not sent yet")):
            ticked = console.form(f"/tickets/{ID[name]}", 'id="decision"')["files"]
            assert desk.call("GET", f"/tickets/{ID[name]}/files/{ticked}").content == content
