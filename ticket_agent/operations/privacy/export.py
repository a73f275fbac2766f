"""Exporting everything that is stored about one customer, as a zip."""

import json
import re
import zipfile
from collections.abc import Mapping
from typing import IO, Any
from uuid import UUID

from sqlalchemy import ColumnElement, LargeBinary, Table, select
from sqlalchemy.orm import Session

from ticket_agent.operations.privacy.customers import find_customer_data
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import model_metadata
from ticket_agent.storage.models.channels import StoredMail
from ticket_agent.storage.models.memory import Memory
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.tickets import Attachment, Message
from ticket_agent.tickets.incoming import Customer
from ticket_agent.workflow.replay.history import read_history

# These tables hold a search index, locks and pending work, which add nothing to the export.
LEFT_OUT = {"ticket_words", "reservations", "runs"}


def export_customer(database: Database, actor: Actor, customer: Customer, file: IO[bytes]) -> int:
    """Write a zip with one folder for each ticket, and return the number of tickets."""
    actor.require("admin")
    tables = model_metadata().tables
    with database.reading() as session, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        found = find_customer_data(session, customer)
        for ticket_id in found.tickets:
            record = _record_of(session, tables, ticket_id)
            folder = f"ticket-{record['ticket']['number']}"
            _write_json(archive, f"{folder}/ticket.json", record)
            _write_files(session, archive, folder, Attachment.ticket_id == ticket_id, StoredMail.ticket_id == ticket_id)
        if ids := list(found.guest_messages):
            folder = "on-other-tickets"
            _write_json(archive, f"{folder}/messages.json", _rows(session, tables["messages"], Message.id.in_(ids)))
            _write_files(session, archive, folder, Attachment.message_id.in_(ids), StoredMail.message_id.in_(ids))
        if found.rules:
            _write_json(archive, "rules.json", _rows(session, tables["rules"], Rule.id.in_(found.rules)))
    with database.transaction() as session:
        audit.record(session, "customer_exported", actor=actor.name, count=len(found.tickets))
    return len(found.tickets)


def _record_of(session: Session, tables: Mapping[str, Table], ticket_id: UUID) -> dict[str, Any]:
    """Read every table that has a `ticket_id`, so that a table added later is exported too."""
    record: dict[str, Any] = {"ticket": _rows(session, tables["tickets"], tables["tickets"].c.id == ticket_id)[0]}
    for name, table in sorted(tables.items()):
        if "ticket_id" in table.c and name not in LEFT_OUT:
            record[name] = _rows(session, table, table.c.ticket_id == ticket_id)
    message_ids = [message["id"] for message in record["messages"]]
    record["memories"] = _rows(session, tables["memories"], Memory.message_id.in_(message_ids))
    for owner in (record["ticket"], *record["forks"]):
        owner["checkpoints"] = [{"id": one.id, "values": one.values} for one in read_history(session, owner["id"])]
    return record


def _rows(session: Session, table: Table, which: ColumnElement[bool]) -> list[dict[str, Any]]:
    readable = [column for column in table.c if not isinstance(column.type, LargeBinary)]
    rows = session.execute(select(*readable).where(which).order_by(*table.primary_key))
    return [dict(row) for row in rows.mappings()]


def _write_json(archive: zipfile.ZipFile, name: str, content: object) -> None:
    archive.writestr(name, json.dumps(content, default=str, ensure_ascii=False, indent=1))


def _write_files(
    session: Session, archive: zipfile.ZipFile, folder: str, files: ColumnElement[bool], mails: ColumnElement[bool]
) -> None:
    for number, name in session.execute(select(Attachment.id, Attachment.name).where(files)).all():
        content = session.execute(select(Attachment.content).filter_by(id=number)).scalar_one()
        # The sender chose the file's name, so it is not safe as a path.
        plain = re.sub(r"[^\w.-]+", "_", name)[-80:]
        archive.writestr(f"{folder}/attachments/{number}-{plain}", content)
    for number in session.scalars(select(StoredMail.id).where(mails, StoredMail.raw.is_not(None))).all():
        raw = session.scalar(select(StoredMail.raw).filter_by(id=number))
        archive.writestr(f"{folder}/mail/{number}.eml", raw or b"")
