"""Importing past mail. It makes closed tickets, runs nothing and sends nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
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
from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.plurals import counted
from ticket_agent.channels.email import intake, threads
from ticket_agent.channels.email.settings import own_address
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
# This is enough to tell who answers whom, and it bounds the memory that each mail takes.
RECIPIENTS_KEPT = 20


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
        if (found := intake.find_answered(session, mail)) is None:
            return "from staff, answering no customer's mail"
    else:
        found = threads.find_thread(session, threads.parents_of(session, mail), writer)
    text = threads.compare_with_ticket(session, settings, found, mail).text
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


@dataclass(frozen=True, slots=True)
class Envelope:
    id: str | None
    parent: str | None
    is_reply: bool
    writer: str
    recipients: tuple[str, ...]


def envelope_of(mail: Mail, writer: str) -> Envelope:
    recipients = tuple(one.email for one in (*mail.to, *mail.cc)[:RECIPIENTS_KEPT] if one.email != writer)
    is_reply = bool(mail.parents) or mail.subject.lower().startswith("re:")
    return Envelope(mail.message_id, next(iter(mail.parents), None), is_reply, writer, recipients)


def is_staff(address: str, staff: Collection[str]) -> bool:
    """`staff` are addresses, or domains as "@example.org"."""
    return address in staff or f"@{address.rpartition('@')[2]}" in staff


def possible_staff(envelopes: Sequence[Envelope], staff: Collection[str]) -> Counter[str]:
    """Counts the mails of each address that may be staff's, although nobody named it. `envelopes` are oldest first.

    Every conversation in a support mailbox has staff on one side. So where one unnamed address replies to another, one
    of the two is probably staff. Headers cannot settle it, since a customer's colleague replies too: a person must say.
    """
    writers = {one.id: one.writer for one in envelopes if one.id}
    unnamed = [one for one in envelopes if not is_staff(one.writer, staff)]
    replies: set[tuple[str, str]] = set()
    partners: dict[str, set[str]] = defaultdict(set)
    asked_staff: set[str] = set()
    for mail in unnamed:
        to_staff = any(is_staff(address, staff) for address in mail.recipients)
        if to_staff and not mail.is_reply:
            asked_staff.add(mail.writer)
        answered = writers.get(mail.parent or "")
        other = answered if answered in mail.recipients else None if to_staff else next(iter(mail.recipients), None)
        if other and not is_staff(other, staff):
            partners[mail.writer].add(other)
            partners[other].add(mail.writer)
            if mail.is_reply:
                replies.add((mail.writer, other))

    first_wrote = {mail.writer: place for place, mail in reversed(list(enumerate(unnamed)))}

    def staff_likeness(address: str) -> tuple[bool, int, int]:
        # Staff do not write to the support address, they correspond with more people, and they write later.
        return address not in asked_staff, len(partners[address]), first_wrote.get(address, -1)

    suspects = {max(pair, key=staff_likeness) for pair in replies}
    return Counter(mail.writer for mail in unnamed if mail.writer in suspects)
