"""Reading an IMAP folder. It is opened read-only, so people can go on using the mailbox."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import batched
from typing import Any, NamedTuple, Self

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from ticket_agent.base.mail.accounts import MailError, MailServer, tls_context
from ticket_agent.base.mail.parsing import LARGEST_MAIL, placeholder_mail, too_large

TIMEOUT_SECONDS = 60
# Mail is not always filed in the order of its arrival times, and the server's clock is not ours.
_SLACK = timedelta(hours=1)
_BATCH = 200
_FACTS = ["RFC822.SIZE", "INTERNALDATE"]
_TRY_LATER = re.compile(r"(?i)\[(?:UNAVAILABLE|INUSE|LIMIT|THROTTLED|OVERQUOTA)\]|throttl|try again|server unavailable")
_SENT_NAMES = re.compile(
    r"(?i)(?:^|[./])(?:sent(?: items| mail| messages)?|gesendet(?:e elemente|e objekte)?"
    r"|(?:éléments |messages )?envoyés"
    r"|(?:elementos |itens )?enviados|posta inviata|verzonden(?: items)?|skickat|wysłane|отправленные|已发送|送信済み)$"
)

# At its debug level the library logs mail and tokens.
logging.getLogger("imapclient").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Position:
    uid_validity: int
    last_uid: int
    # Where to resume if the server renumbers the folder. It is somewhat before the last mail that was taken, but after
    # all mail that the folder held at the first connection.
    last_received_at: datetime

    @classmethod
    def at_time(cls, since: datetime) -> Self:
        """A position that reads by arrival time. No folder has the UIDVALIDITY 0, so it counts as renumbered."""
        return cls(0, 0, since)


class _Entry(NamedTuple):
    uid: int
    size: int
    received_at: datetime


class Mailbox:
    """One connection, opened by `with`. Its methods block, and raise MailError."""

    def __init__(self, server: MailServer, *, timeout: float = TIMEOUT_SECONDS) -> None:
        self._server = server
        self._timeout = timeout
        self._imap: Any = None
        self._reading = "", 0

    def __enter__(self) -> Self:
        with self._explained():
            self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(IMAPClientError, OSError):
            self._imap.logout()
        self._drop()

    def sent_folder(self) -> str | None:
        with self._explained():
            folders = self._imap.list_folders()
        flagged = [name for flags, _, name in folders if rb"\sent" in [flag.lower() for flag in flags]]
        named = sorted((str(name) for _, _, name in folders if _SENT_NAMES.search(str(name))), key=len)
        return next(iter(flagged or named), None)

    def folders(self) -> list[str]:
        """The folders to read. The inbox comes first, so that a reply in Sent finds the mail that it answers."""
        return list(dict.fromkeys(filter(None, (self._server.folder, self.sent_folder()))))

    def present_position(self, folder: str) -> Position:
        """The position after all the mail that the folder holds now."""
        with self._explained():
            validity, last_uid = self.open(folder)
            return Position(validity, last_uid, self._after_present_mail(last_uid))

    def new_mail(self, folder: str, position: Position) -> Iterator[tuple[bytes | None, Position]]:
        """Yields each new mail with the position after it. Store both together. With None, only the position moves.

        After the server has renumbered the folder, some mail comes again, and the position settles only at the end.
        """
        with self._explained():
            validity, last_uid = self.open(folder)
            renumbered = validity != position.uid_validity
            if renumbered:
                entries = iter(self._arrived_since(position.last_received_at, last_uid))
            else:
                entries = self._entries_after(position.last_uid, last_uid)
            for entry in entries:
                raw = self._download(entry)
                resume_at = max(position.last_received_at, min(entry.received_at, datetime.now(UTC)) - _SLACK)
                # After renumbering, UIDs need not follow arrival, so they count only once all recent mail is read.
                position = Position(position.uid_validity, position.last_uid if renumbered else entry.uid, resume_at)
                yield raw, position
            if renumbered:
                yield None, Position(validity, last_uid, position.last_received_at)

    def open(self, folder: str) -> tuple[int, int]:
        """Selects the folder, and returns its UIDVALIDITY and the highest UID given out so far."""
        try:
            status = self._imap.select_folder(folder, readonly=True)
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            raise MailError(f"The folder {folder} could not be opened: {self._server.quote(str(error))}") from None
        if b"UIDVALIDITY" not in status:
            raise MailError(f"{self._server.host} keeps no lasting numbers for the mail in {folder}.")
        validity = status[b"UIDVALIDITY"]
        self._reading = folder, validity
        if b"UIDNEXT" in status:
            return validity, status[b"UIDNEXT"] - 1
        return validity, max(self._imap.search("UID *") if status[b"EXISTS"] else [], default=0)

    def _after_present_mail(self, last_uid: int) -> datetime:
        now = datetime.now(UTC)
        recent = [entry.received_at for entry in self._arrived_since(now - _SLACK, last_uid)]
        start = max((at for at in recent if at < now + _SLACK), default=now - _SLACK) + timedelta(seconds=1)
        # Arrival times are whole seconds. Wait out this second, so that new mail cannot share it with old mail.
        time.sleep(min(1, max(0, (start - now).total_seconds())))
        return start

    def _arrived_since(self, since: datetime, last_uid: int) -> list[_Entry]:
        # SINCE takes a day, in the server's time zone.
        uids = self._imap.search(["SINCE", (since - timedelta(days=1)).date()])
        entries = self._entries([uid for uid in uids if uid <= last_uid])
        return sorted((entry for entry in entries if entry.received_at >= since), key=lambda entry: entry.received_at)

    def _entries_after(self, taken: int, last_uid: int) -> Iterator[_Entry]:
        # Servers read a range either way round, and "n:*" matches the last mail even if its UID is below n.
        return self._entries(self._imap.search(f"UID {taken + 1}:{last_uid}") if last_uid > taken else [])

    def _entries(self, uids: list[int]) -> Iterator[_Entry]:
        for batch in batched(sorted(uids), _BATCH, strict=False):
            facts = self._fetch(list(batch), _FACTS)
            for uid in batch:
                # One damaged mail fails its whole batch, so ask again for each mail that is missing.
                known = facts.get(uid) or self._fetch([uid], _FACTS).get(uid, {})
                yield _Entry(uid, known.get(b"RFC822.SIZE") or 0, known.get(b"INTERNALDATE") or datetime.now(UTC))

    def _download(self, entry: _Entry) -> bytes | None:
        """Returns the mail, a placeholder if it cannot be fetched, or None if it was deleted meanwhile."""
        if entry.size > LARGEST_MAIL:
            reason = too_large(entry.size)
        elif raw := self._section(entry.uid, "") or self._section(entry.uid, ""):  # A fault may pass, so try twice.
            return raw
        else:
            reason = f"The mail server would not hand over mail {entry.uid}."
        if not self._imap.search(f"UID {entry.uid}"):
            return None
        return placeholder_mail(self._section(entry.uid, "HEADER"), f"{reason} It is still in the mailbox.")

    def _section(self, uid: int, section: str) -> bytes:
        content = self._fetch([uid], [f"BODY.PEEK[{section}]"]).get(uid, {}).get(f"BODY[{section}]".encode())
        return content if isinstance(content, bytes) else b""

    def _fetch(self, uids: list[int], items: list[str]) -> dict[int, dict[bytes, Any]]:
        """Returns nothing if the server works but cannot hand over these mails."""
        try:
            return dict(self._imap.fetch(uids, items))
        except (IMAPClientError, OSError) as error:
            if _TRY_LATER.search(str(error)):
                raise
        # Servers hang up on a mail that they cannot read. If the fault is wider, connecting fails too.
        self._drop()
        self._connect()
        folder, validity = self._reading
        if self.open(folder)[0] != validity:
            raise MailError(f"The folder {folder} was renumbered while it was read.")
        return {}

    def _connect(self) -> None:
        server = self._server
        tls = tls_context(server.ca_file)
        self._imap = IMAPClient(
            server.host, server.port, ssl=server.security == "tls", ssl_context=tls, timeout=self._timeout
        )
        self._imap.normalise_times = False
        try:
            if server.security == "starttls":
                self._imap.starttls(tls)
            self._sign_in()
        except BaseException:
            self._drop()
            raise

    def _sign_in(self) -> None:
        server = self._server
        if server.oauth:
            token = server.oauth.access_token()
            try:
                self._imap.oauth2_login(server.user, token)
            except LoginError:
                self._imap.oauth2_login(server.user, server.oauth.access_token(rejected=token))
        elif (server.user + server.password).isascii():
            self._imap.login(server.user, server.password)
        else:
            self._imap.plain_login(server.user, server.password)

    def _drop(self) -> None:
        with suppress(OSError):
            self._imap.shutdown()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        server = self._server
        try:
            yield
        except LoginError as error:
            response = server.quote(re.sub(r"^b(['\"])(.*)\1$", r"\2", str(error)))
            raise MailError(f"{server.host} refused to sign in {server.user}: {response}") from None
        except (IMAPClientError, OSError) as error:
            raise MailError(server.explain(error)) from None
