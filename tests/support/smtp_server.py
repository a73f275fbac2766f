"""A real SMTP server on loopback, with TLS and sign-in.

    with SmtpServer() as smtp:
        smtp.url, smtp.password, smtp.ca_file    # for settings; or smtp.server() for a MailServer
        smtp.script("end", "451 4.3.0 Busy", HANG_UP)    # the next two mails; later ones are accepted
        hold = smtp.hold("end")                          # hold.reached.wait(), kill something, hold.release()
        smtp.received[0].message, .recipients

The points are "mail", "rcpt", "data" (the command, before any content) and "end". At "end" a mail that is held or hung
up on has been received, as it would be by a server whose confirmation is lost.
"""

import asyncio
import base64
import email
import email.policy
import ssl
import tempfile
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, syntax

from tests.support.mail_accounts import CERTIFICATE, PASSWORD, USER, write_ca_file
from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.operations.stack.network import free_port

ACCEPT, HANG_UP = "accept", "hang up"


@dataclass
class Hold:
    reached: threading.Event = field(default_factory=threading.Event)
    released: bool = False

    def release(self):
        self.released = True


@dataclass
class Received:
    sender: str
    recipients: list[str]
    raw: bytes

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)

    @property
    def text(self):
        return self.message.get_body(["plain"]).get_content().replace("\r\n", "\n").strip()


class _Session(SMTP):
    @syntax("DATA")
    async def smtp_DATA(self, arg):
        if reply := await self.event_handler.act(self, "data"):
            await self.push(reply)
        else:
            await super().smtp_DATA(arg)


class _Controller(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


class SmtpServer:
    password = PASSWORD

    def __init__(self, scheme="smtp+starttls", *, tokens=None, **options):
        """`tokens` is a TokenServer, for XOAUTH2. `options` are aiosmtpd's."""
        self.received = []
        self._tokens = tokens
        self._scripts = defaultdict(deque)
        self.port = free_port()
        self.url = f"{scheme}://{USER}@127.0.0.1:{self.port}"
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        CERTIFICATE.configure_cert(tls)
        security = {
            "smtp+starttls": {"tls_context": tls, "require_starttls": True},
            # aiosmtpd knows of TLS only when it comes through STARTTLS.
            "smtps": {"ssl_context": tls, "auth_require_tls": False},
            "smtp": {"auth_require_tls": False},
        }[scheme]
        self._controller = _Controller(
            self, "127.0.0.1", self.port, server_hostname="mx.test", authenticator=self._check, **security | options
        )

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file = write_ca_file(Path(self._folder.name))
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
        self._folder.cleanup()

    def server(self, **changes):
        return MailServer.from_url(self.url, "smtp", **{"password": PASSWORD, "ca_file": self.ca_file} | changes)

    def script(self, point, *acts):
        """Each act is a reply, ACCEPT or HANG_UP, and serves once."""
        self._scripts[point].extend(acts)

    def hold(self, point):
        self.script(point, hold := Hold())
        return hold

    async def act(self, session, point, keep=lambda: None):
        """A refusal, or None to go on."""
        act = self._scripts[point].popleft() if self._scripts[point] else ACCEPT
        if isinstance(act, str) and act not in (ACCEPT, HANG_UP):
            return act
        keep()
        if act == HANG_UP:
            session.transport.abort()
            raise asyncio.CancelledError
        if isinstance(act, Hold):
            act.reached.set()
            while not act.released:  # noqa: ASYNC110 - it is released from another thread
                await asyncio.sleep(0.01)
        return None

    def _check(self, _server, _session, _envelope, _mechanism, given):
        return AuthResult(success=(given.login, given.password) == (USER.encode(), PASSWORD.encode()), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        given = base64.b64decode(arguments[1]).decode()
        if self._tokens and given in {f"user={USER}\1auth=Bearer {token}\1\1" for token in self._tokens.valid}:
            return AuthResult(success=True)
        # As Google does, it explains in a challenge before it refuses.
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, _options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        return await self.act(server, "mail", lambda: setattr(envelope, "mail_from", address)) or "250 OK"

    async def handle_RCPT(self, server, _session, envelope, address, _options):
        return await self.act(server, "rcpt", lambda: envelope.rcpt_tos.append(address)) or "250 OK"

    async def handle_DATA(self, server, _session, envelope):
        mail = Received(envelope.mail_from, list(envelope.rcpt_tos), envelope.original_content)
        return await self.act(server, "end", lambda: self.received.append(mail)) or "250 OK"
