"""Guarantee 10. paused_thread.json holds the checkpoint rows of a paused ticket. Never regenerate it: add another."""

import json
from pathlib import Path

from tests.support.shop import REFUND

STORED = json.loads(Path(__file__).with_name("paused_thread.json").read_text())


def test_a_stored_paused_ticket_opens_and_resumes(desk, receiver):
    ticket = desk.ask(REFUND)
    for table, rows in STORED["tables"].items():
        desk.sql(f"DELETE FROM {table}")
        rows = json.dumps([row | {"thread_id": ticket} for row in rows])
        desk.sql(f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, :rows)", rows=rows)
    desk.sql("UPDATE tickets SET checkpoint_id = :head", head=STORED["head"])
    paused = desk.checkpoints(ticket)[-1]
    assert (paused["id"], paused["next"]) == (STORED["head"], ["human"])
    assert len(desk.read(f"/tickets/{ticket}/timeline")["items"]) == 3

    desk.decide(ticket)
    desk.work()
    finished = desk.checkpoints(ticket)[-1]["values"]
    assert receiver.texts() == [paused["values"]["draft"]["text"]]
    kept = ("messages", "triage", "research", "draft", "review_reason")
    assert [finished[name] for name in kept] == [paused["values"][name] for name in kept]
