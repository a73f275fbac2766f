"""Reading the mailbox from when it is connected. A mail and the position after it are committed together."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from pydantic import TypeAdapter
from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.base.logs import log_failure
from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.base.mail.mailbox import Mailbox, Position
from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import parse_mail, placeholder_mail
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.intake import receive_mail, receive_sent
from ticket_agent.channels.email.settings import mail_server
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelValue

log = logging.getLogger(__name__)
_POSITION = TypeAdapter(Position)


class MailboxReader:
    def __init__(self, settings: Settings, database: Database) -> None:
        server = mail_server("imap", settings, database)
        assert server, "A reader is made only once IMAP is set up."
        self._database, self._settings, self._server = database, settings, server
        # Reading begins now, because the first poll may be late or fail. This changes nothing if the set-up saved it.
        database.retrying(partial(record_connected, server=server, present={}))

    def read(self) -> None:
        with Mailbox(self._server) as mailbox:
            for folder in mailbox.folders():
                self._read_folder(mailbox, folder, sent=folder != self._server.folder)

    def _read_folder(self, mailbox: Mailbox, folder: str, *, sent: bool) -> None:
        with self._database.reading() as session:
            start = read_position(session, self._server, folder)
        for raw, position in mailbox.new_mail(folder, start) if start else ():
            moved = position_row(self._server, folder, position)
            mail = parse_mail(raw) if raw is not None else None
            try:
                self._database.retrying(partial(self._store, mail, raw or b"", moved, sent))
            except DATABASE_UNREACHABLE:
                raise
            except Exception as error:
                # A placeholder is stored with the original instead, because one mail must never block the mailbox.
                log_failure(log, "A mail could not be stored as it is", error)
                placeholder = parse_mail(placeholder_mail(b"", "It could not be stored. Open the original."))
                bare = replace(placeholder, key=mail.key) if mail else None
                self._database.retrying(partial(self._store, bare, raw or b"", moved, sent))

    def _store(self, mail: Mail | None, raw: bytes, position: ChannelValue, sent: bool, session: Session) -> None:
        if mail and sent:
            receive_sent(session, self._settings, mail, raw)
        elif mail:
            receive_mail(session, self._settings, mail, raw)
        session.merge(position)


def record_connected(session: Session, server: MailServer, present: Mapping[str, Position]) -> None:
    """Has mail read from now on. A mailbox that is already connected keeps its positions, so that it loses nothing.

    `present` is where each folder ends now, if the server could be asked. Other folders are read from the present time.
    """
    # IMAP gives arrival times in whole seconds.
    connected = {"since": datetime.now(UTC).replace(microsecond=0).isoformat()}
    session.execute(insert(ChannelValue).values(name=_account(server), value=connected).on_conflict_do_nothing())
    account = session.get_one(ChannelValue, _account(server), with_for_update=True)
    if not account.value:
        # The old positions are dropped, because the team has handled the mail that came while it was disconnected.
        session.execute(delete(ChannelValue).where(ChannelValue.name.startswith(_folder(server, ""), autoescape=True)))
        account.value = connected
    for folder, position in present.items():
        row = position_row(server, folder, position)
        session.execute(insert(ChannelValue).values(name=row.name, value=row.value).on_conflict_do_nothing())


def record_disconnected(session: Session, server: MailServer) -> None:
    """The mailbox's positions stay until it is connected again, because a worker may still be reading it."""
    session.merge(ChannelValue(name=_account(server), value={}))


def is_same_mailbox(one: MailServer, other: MailServer) -> bool:
    return _account(one) == _account(other)


def read_position(session: Session, server: MailServer, folder: str) -> Position | None:
    """Returns None once the mailbox is disconnected."""
    if not (account := session.get_one(ChannelValue, _account(server)).value):
        return None
    if row := session.get(ChannelValue, _folder(server, folder)):
        return _POSITION.validate_python(row.value)
    return Position.at_time(datetime.fromisoformat(account["since"]))


def position_row(server: MailServer, folder: str, position: Position) -> ChannelValue:
    return ChannelValue(name=_folder(server, folder), value=_POSITION.dump_python(position, mode="json"))


def _account(server: MailServer) -> str:
    return f"mailbox {server.user} {server.host} {server.folder}"


def _folder(server: MailServer, folder: str) -> str:
    return f"position {server.user} {server.host} {folder}"
