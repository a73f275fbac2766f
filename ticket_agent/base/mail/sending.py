"""One attempt to hand a mail to an SMTP server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from email.message import EmailMessage
from email.utils import getaddresses
from typing import Literal

from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException, SMTPRecipientRefused, SMTPResponseException

from ticket_agent.base.mail.accounts import MailError, MailServer, tls_context

# This timeout applies to each step, and not to the whole attempt.
TIMEOUT_SECONDS = 60
# These codes are a fault of the account and not of the mail, so the mail can go once the account is mended.
_SIGN_IN_CODES = {530, 534, 535, 538}


@dataclass(frozen=True)
class SendResult:
    # "unknown" means that the whole mail went out, and the server's answer never came.
    state: Literal["sent", "temporary", "permanent", "unknown"]
    # The cause is shown to staff, so it holds no credential.
    cause: str = ""
    # The server's response for each Cc address that it refused.
    refused: dict[str, str] = field(default_factory=dict)
    recipient_refused: bool = False


async def send(
    server: MailServer,
    message: EmailMessage,
    *,
    before_data: Callable[[], Awaitable[None]] | None = None,
    step_seconds: float = TIMEOUT_SECONDS,
) -> SendResult:
    """Sends the mail. Nothing can be delivered until `before_data` has returned, and what that raises is passed on."""
    with closing(SMTP(hostname=server.host, port=server.port, timeout=step_seconds)) as smtp:
        content = await asyncio.to_thread(message.as_bytes)
        try:
            await _connect(smtp, server)
        except MailError as error:
            return SendResult("temporary", str(error))
        addressed = await _send_envelope(smtp, server, message, content)
        if isinstance(addressed, SendResult):
            return addressed
        if before_data:
            await before_data()
        outcome = await _transmit(smtp, server, content) or SendResult("sent", refused=addressed)
        with suppress(SMTPException, OSError):
            await smtp.quit(timeout=1)
        return outcome


async def sign_in(server: MailServer, seconds: float) -> None:
    """Tests the account by signing in, and sends nothing. Raises MailError."""
    with closing(SMTP(hostname=server.host, port=server.port, timeout=seconds)) as smtp:
        await _connect(smtp, server)


async def _connect(smtp: SMTP, server: MailServer) -> None:
    tls = await asyncio.to_thread(tls_context, server.ca_file)
    try:
        await smtp.connect(use_tls=server.security == "tls", start_tls=server.security == "starttls", tls_context=tls)
        if smtp.is_ehlo_or_helo_needed:
            await smtp.ehlo()
        if server.oauth:
            token = await asyncio.to_thread(server.oauth.access_token)
            try:
                await smtp.auth_xoauth2(server.user, token)
            except SMTPAuthenticationError:
                token = await asyncio.to_thread(server.oauth.access_token, rejected=token)
                await smtp.auth_xoauth2(server.user, token)
        elif server.user:
            await smtp.login(server.user, server.password)
    except SMTPAuthenticationError as error:
        raise MailError(f"{server.host} refused to sign in {server.user}: {_response(server, error)}") from None
    except (SMTPException, OSError) as error:
        raise MailError(_failure(server, error).cause) from None


async def _send_envelope(
    smtp: SMTP, server: MailServer, message: EmailMessage, content: bytes
) -> SendResult | dict[str, str]:
    """Gives the server the sender and the recipients. Returns a failure, or else the Cc addresses that it refused."""
    headers = dict(message.raw_items())
    sender, main, *copied = (
        email for name in ("From", "To", "Cc") if name in headers for _, email in getaddresses([headers[name]])
    )
    options = [f"SIZE={len(content)}"] if smtp.supports_extension("size") else []
    if not content.isascii():
        if not smtp.supports_extension("smtputf8"):
            foreign = ", ".join(email for email in (sender, main, *copied) if not email.isascii())
            return SendResult("permanent", f"{server.host} does not take international addresses such as {foreign}.")
        options.append("SMTPUTF8")
    refused = {}
    try:
        await smtp.mail(sender, options=options, encoding="utf-8")
        await smtp.rcpt(main, encoding="utf-8")
        for email in copied:
            try:
                await smtp.rcpt(email, encoding="utf-8")
            except SMTPRecipientRefused as error:
                refused[email] = _response(server, error)
    except (SMTPException, OSError) as error:
        return replace(_failure(server, error), recipient_refused=isinstance(error, SMTPRecipientRefused))
    except ValueError:
        return SendResult("permanent", "An address holds characters that SMTP cannot carry.")
    return refused


async def _transmit(smtp: SMTP, server: MailServer, content: bytes) -> SendResult | None:
    protocol = smtp.protocol
    if protocol is None:
        return SendResult("temporary", f"{server.host} closed the connection.")
    written = 0
    write = protocol.write

    def counting(data: bytes) -> None:
        nonlocal written
        write(data)
        written += len(data)

    # Count the bytes written. The library raises the same errors before and after the mail's end, but only an error
    # after the end leaves doubt about whether the mail was sent.
    protocol.write = counting  # type: ignore[method-assign]
    try:
        await smtp.data(content)
    except (SMTPException, OSError) as error:
        refusal = isinstance(error, SMTPResponseException) and 400 <= error.code < 600
        if refusal or written <= len(content):
            return _failure(server, error)
        return SendResult(
            "unknown", f"{server.host} got the whole mail and did not confirm it, so it may have been sent."
        )
    return None


def _failure(server: MailServer, error: Exception) -> SendResult:
    if not isinstance(error, SMTPResponseException):
        return SendResult("temporary", server.explain(error))
    permanent = 500 <= error.code < 600 and error.code not in _SIGN_IN_CODES
    return SendResult("permanent" if permanent else "temporary", f"{server.host} answered: {_response(server, error)}")


def _response(server: MailServer, error: SMTPResponseException) -> str:
    return server.quote(f"{error.code} {error.message}")
