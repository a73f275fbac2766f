"""Reading the mailbox. A mail and the position after it are committed together."""

import logging
from dataclasses import replace
from functools import partial

from sqlalchemy.orm import Session

from ticket_agent.base.logs import log_failure
from ticket_agent.base.mail.mailbox import Mailbox
from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import parse_mail, placeholder_mail
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.accounts import imap_server
from ticket_agent.channels.email.intake import receive_mail
from ticket_agent.channels.email.positions import position_row, read_position, record_connected
from ticket_agent.channels.email.sent import receive_sent
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelValue

log = logging.getLogger(__name__)


class MailboxReader:
    def __init__(self, settings: Settings, database: Database) -> None:
        server = imap_server(settings, database)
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
