"""Every backup in stored/ must open, and its paused tickets resume, on every later version. Never remake one."""

from pathlib import Path

import pytest

from tests.support.console import Console
from tests.support.desk import open_desk
from tests.support.orders import REFUND_40, OrderService
from ticket_agent.custody.restoring import restore
from ticket_agent.storage.database import Database


@pytest.mark.parametrize("backup", sorted(Path(__file__).with_name("stored").glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_installation_opens_whole_and_its_paused_tickets_resume(backup, servers, encoder, receiver, tmp_path):
    with servers.fresh_settings(tmp_path, migrated=False) as settings, OrderService() as orders:
        restore(settings, backup)
        orders.declare(settings)
        database = Database(settings)
        with open_desk(settings.model_copy(update={"reply_url": receiver.url}), database, encoder) as desk:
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
        database.close()
