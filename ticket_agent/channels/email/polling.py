"""Reading the mailbox. A mail and the position after it are committed together."""

import logging
from dataclasses import replace
from functools import partial

from sqlalchemy.orm import Session

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.base.mail.mailbox import Mailbox
from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import parse_mail, placeholder_mail
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.accounts import imap_server
from ticket_agent.channels.email.intake import receive_mail
from ticket_agent.channels.email.positions import note_connected, position_memo, read_position
from ticket_agent.channels.email.sent import receive_sent
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelValue
from ticket_agent.storage.service_health import HealthLog

log = logging.getLogger(__name__)


class Poller:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._server = imap_server(settings, database)
        self._health = HealthLog(database)
        if self._server:
            # Now, since the first poll may come late or fail. The set-up has done this for a mailbox that it saved.
            database.retrying(partial(note_connected, server=self._server, present={}))

    def poll(self) -> None:
        if self._server is None:
            return
        with self._database.exclusively("mailbox", wait=False) as held:
            if held:
                self._health.record("imap in", self._read_folders(self._server))

    def _read_folders(self, server: MailServer) -> str | None:
        try:
            with Mailbox(server) as mailbox:
                for folder in mailbox.folders():
                    self._read(mailbox, server, folder, sent=folder != server.folder)
        except Exception as error:
            log_failure(log, "The mailbox could not be read", error)
            return describe_error(error)
        return None

    def _read(self, mailbox: Mailbox, server: MailServer, folder: str, *, sent: bool) -> None:
        with self._database.reading() as session:
            start = read_position(session, server, folder)
        for raw, position in mailbox.new_mail(folder, start) if start else ():
            moved = position_memo(server, folder, position)
            mail = parse_mail(raw) if raw is not None else None
            try:
                self._database.retrying(partial(self._store, mail, raw or b"", moved, sent))
            except DATABASE_UNREACHABLE:
                raise
            except Exception as error:
                # One mail must never block the mailbox.
                log_failure(log, "A mail could not be stored as it is", error)
                bare = (
                    replace(
                        parse_mail(placeholder_mail(b"", "It could not be stored. Open the original.")), key=mail.key
                    )
                    if mail
                    else None
                )
                self._database.retrying(partial(self._store, bare, raw or b"", moved, sent))

    def _store(self, mail: Mail | None, raw: bytes, position: ChannelValue, sent: bool, session: Session) -> None:
        if mail and sent:
            receive_sent(session, self._settings, mail, raw)
        elif mail:
            receive_mail(session, self._settings, mail, raw)
        session.merge(position)
