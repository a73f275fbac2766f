"""Trying each outside service for real, without sending anything to a customer. A probe that fails raises a Refusal."""

import asyncio
import socket
from urllib.parse import urlsplit

from ticket_agent.base.errors import Refusal
from ticket_agent.base.mail.mailbox import Mailbox
from ticket_agent.base.mail.sending import sign_in
from ticket_agent.base.settings import Settings
from ticket_agent.channels.connection_test import post_test
from ticket_agent.channels.email.accounts import imap_server, smtp_server
from ticket_agent.channels.signing import load_secrets
from ticket_agent.storage.database import Database

SECONDS = 10


def probe_model(settings: Settings) -> None:
    """Each model is asked for one word."""
    from ticket_agent.assistant.drafting.drafter import Drafter

    async def ask() -> list[str]:
        drafter = Drafter(settings)
        try:
            return await drafter.try_each_model()
        finally:
            await drafter.close()

    if failures := asyncio.run(ask()):
        raise Refusal(" ".join(failures))


def probe_mailbox(settings: Settings, database: Database) -> None:
    if server := imap_server(settings, database):
        with Mailbox(server, timeout=SECONDS) as mailbox:
            mailbox.open(server.folder)


def probe_smtp(settings: Settings, database: Database) -> None:
    if server := smtp_server(settings, database):
        asyncio.run(sign_in(server, SECONDS))


def probe_receiver(settings: Settings, database: Database) -> None:
    if failure := asyncio.run(post_test(settings, load_secrets(settings, database).reply)):
        raise Refusal(f"An event of the type `test` was posted, and {failure.cause}. It must answer with a 2xx.")


def probe_address(url: str) -> None:
    """Only that something listens: a request would be taken for a reply, an alert or an action."""
    address = urlsplit(url)
    try:
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), SECONDS).close()
    except (OSError, ValueError) as error:
        raise Refusal(f"{address.hostname} cannot be reached: {getattr(error, 'strerror', None) or error}.") from None
