"""Importing past mail. It makes closed tickets, runs nothing and sends nothing."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.archives import read_archive
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.plurals import counted
from ticket_agent.channels.email import intake, threads
from ticket_agent.channels.email.accounts import own_address
from ticket_agent.channels.email.past_staff import Envelope, envelope_of, is_staff, possible_staff
from ticket_agent.channels.email.quoting import compare_with_ticket
from ticket_agent.channels.email.sent import find_answered
from ticket_agent.channels.email.writers import names_another_writer, writer_of
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ImportedMessage, MailImport, StoredMail
from ticket_agent.storage.models.tickets import Message
from ticket_agent.tickets import external_activity

# The lock that is held while mail is imported, or while an import is taken back.
IMPORTING = "importing mail"
ADDRESSES_SHOWN = 15


class UnnamedStaff(InvalidInput):
    """The caller adds the remedy, which differs between the console and the command line."""


@dataclass(frozen=True, slots=True)
class _Spooled:
    at: float
    start: int
    size: int
    # None for a mail that a machine sent, or that has no sender.
    envelope: Envelope | None


def staff_addresses(settings: Settings, given: Collection[str]) -> set[str]:
    ours = own_address(settings)
    addresses = {address.strip().lower() for address in given} | ({ours.email} if ours else set())
    if any("@" not in address or "<" in address for address in addresses):
        raise InvalidInput("Give staff's addresses as help@example.org or @example.org.")
    return addresses


def describe_outcomes(outcomes: Counter[str]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "There is no mail in it."


def import_mail(
    database: Database,
    settings: Settings,
    actor: Actor,
    path: Path,
    staff: Collection[str],
    *,
    no_other_staff: bool = False,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Counter[str]:
    """Mail that is already stored is skipped, so an import can be repeated.

    Stores nothing if addresses outside `staff` seem to have answered customers, unless `no_other_staff` is set.
    """
    actor.require("admin")
    outcomes: Counter[str] = Counter()
    with TemporaryFile() as spool:
        mails = _oldest_first(settings, path, spool)
        if not no_other_staff:
            _refuse_unnamed(possible_staff([mail.envelope for mail in mails if mail.envelope], staff))
        with database.exclusively(IMPORTING):
            with database.transaction() as session:
                session.add(record := MailImport(actor=actor.name))
                session.flush()
                audit.record(session, "mail_imported", actor=actor.name, number=record.id)
            for mail in mails:
                spool.seek(mail.start)
                outcomes[database.retrying(partial(_store, settings, spool.read(mail.size), staff, record.id))] += 1
                progress(outcomes.total(), len(mails))
    return outcomes


def _oldest_first(settings: Settings, path: Path, spool: IO[bytes]) -> list[_Spooled]:
    """A reply finds its ticket only if the mail that it answers is stored first. The mails wait in `spool`."""
    mails = []
    for raw in read_archive(path):
        mail = parse_mail(raw)
        writer = writer_of(settings, mail).address
        envelope = envelope_of(mail, writer.email) if writer and mail.kind == "message" else None
        mails.append(_Spooled((mail.date or datetime.now(UTC)).timestamp(), spool.tell(), spool.write(raw), envelope))
    return sorted(mails, key=lambda mail: mail.at)


def _refuse_unnamed(suspects: Counter[str]) -> None:
    if suspects:
        named = [f"{address} ({counted(count, 'mail')})" for address, count in suspects.most_common(ADDRESSES_SHOWN)]
        more = f" and {len(suspects) - len(named):,} more" if len(suspects) > len(named) else ""
        raise UnnamedStaff(
            f"Nothing was imported, because these seem to have answered customers: {', '.join(named)}{more}."
        )


def _store(settings: Settings, raw: bytes, staff: Collection[str], import_id: int, session: Session) -> str:
    mail = parse_mail(raw)
    writer = writer_of(settings, mail)
    email = writer.address.email if writer.address else ""
    # A customer's mail that the team's group passed on has the team's address in From, but is not staff's.
    staff_writer = email if is_staff(email, staff) and not (writer.is_ours and names_another_writer(mail)) else None
    if known := threads.known_mail(session, mail, raw):
        if staff_writer and (earlier := _imported_as_a_customers(session, known)):
            return f"from staff, but here as a customer's (take back import {earlier}, and import again)"
        return "already here"
    if staff_writer:
        if (found := find_answered(session, mail)) is None:
            return "from staff, answering no customer's mail"
    else:
        found = threads.find_thread(session, threads.parents_of(session, mail), writer)
    text = compare_with_ticket(session, settings, found, mail).text
    ticket = found or intake.create_closed_ticket(session, mail, writer, mail.date)
    # Imported mail must not change where the replies of a ticket that has been live go.
    is_latest = ticket.checkpoint_id is None and ticket.status == "closed" and mail.kind == "message"
    if staff_writer:
        message = external_activity.add_without_run(session, ticket, "staff", text, kind=mail.kind, at=mail.date)
        message.actor = staff_writer
        if is_latest:
            ticket.route = threads.route_answering(
                threads.with_participants(ticket.route, [one.email for one in mail.cc]), mail
            )
    else:
        message = external_activity.add_without_run(
            session, ticket, "customer", text, kind=mail.kind, at=mail.date, writer=writer.customer
        )
        message.verified_by = writer.verified_by
        if is_latest:
            ticket.route = threads.route_after(ticket, mail, writer)
            ticket.verified = writer.verified_by is not None and message.writer_key == ticket.customer_key
    threads.keep_original(session, message, mail, raw)
    session.add(ImportedMessage(message_id=message.id, import_id=import_id))
    return "imported"


def _imported_as_a_customers(session: Session, stored: StoredMail) -> int | None:
    imported = select(ImportedMessage.import_id).join(Message)
    return session.scalar(imported.where(Message.id == stored.message_id, Message.author == "customer"))
