"""Listing the imports of past mail, and undoing one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.text.plurals import counted
from ticket_agent.channels.email.history import IMPORTING
from ticket_agent.operations.privacy.erasure import delete_tickets, rebuild_from_messages
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ImportedMessage, MailImport
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets.transitions import lock_by_id

TICKETS_AT_ONCE = 200


@dataclass(frozen=True)
class PastImport:
    number: int
    actor: str | None
    at: datetime
    # These count the import's mails that are still stored.
    from_customers: int
    from_staff: int


@dataclass(frozen=True)
class TakenBack:
    removed: int
    # Mails are kept if their ticket has been used since the import.
    kept: int

    @property
    def summary(self) -> str:
        kept = f" Kept {counted(self.kept, 'mail')} on tickets that have been in use." if self.kept else ""
        return f"Removed {counted(self.removed, 'mail')}.{kept}"


def list_imports(session: Session) -> list[PastImport]:
    """List the imports that still have stored mails, newest first."""
    customers, staff = (func.count().filter(Message.author == author) for author in ("customer", "staff"))
    listed = select(MailImport.id, MailImport.actor, MailImport.created_at, customers, staff).select_from(MailImport)
    rows = listed.join(ImportedMessage).join(Message).group_by(MailImport.id).order_by(MailImport.id.desc())
    return [PastImport(*row) for row in session.execute(rows)]


def take_back(database: Database, actor: Actor, number: int) -> TakenBack:
    """Delete an import's mails, the tickets that they opened, and their labels. It is safe to repeat if interrupted."""
    actor.require("admin")
    imported = select(ImportedMessage.message_id).filter_by(import_id=number)
    with database.exclusively(IMPORTING):
        with database.reading() as session:
            if session.get(MailImport, number) is None:
                raise NotFound(f"There is no import {number} of past mail.")
            tickets = session.scalars(select(Message.ticket_id).where(Message.id.in_(imported)).distinct()).all()
        removed = 0
        for batch in batched(tickets, TICKETS_AT_ONCE, strict=False):
            with database.transaction() as session:
                removed += _remove(session, number, lock_by_id(session, batch))
        with database.transaction() as session:
            audit.record(session, "mail_import_taken_back", actor=actor.name, number=number, count=removed)
            return TakenBack(removed, session.scalar(select(func.count()).select_from(imported.subquery())) or 0)


def _remove(session: Session, number: int, tickets: Mapping[UUID, Ticket]) -> int:
    """Return the number of mails deleted. A ticket that holds anything but imported mail is left whole."""
    found = select(Message.ticket_id, Message.id, ImportedMessage.import_id).outerjoin(ImportedMessage)
    imports: dict[UUID, dict[int, int | None]] = defaultdict(dict)
    for ticket_id, message_id, import_id in session.execute(found.where(Message.ticket_id.in_(tickets))):
        imports[ticket_id][message_id] = import_id
    removed, opened = 0, []
    for ticket_id, messages in imports.items():
        ticket = tickets[ticket_id]
        if None in messages.values() or ticket.checkpoint_id or ticket.status != "closed":
            continue
        if messages[min(messages)] == number:
            opened.append(ticket_id)
            removed += len(messages)
        else:
            own = [id for id, import_id in messages.items() if import_id == number]
            session.execute(delete(Message).where(Message.id.in_(own)))
            rebuild_from_messages(session, ticket)
            removed += len(own)
    delete_tickets(session, opened)
    return removed
