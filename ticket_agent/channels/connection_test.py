"""Testing a channel's connection, by a test message or by reaching its server."""

import socket
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from sqlalchemy.orm import Session

from ticket_agent.base.errors import Refusal
from ticket_agent.channels.declaration import ChannelTest, Probe
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.types import staff_draft

TEST_TEXT = "This is a test from ticket-agent."
PROBE_SECONDS = 10


def queue_test(session: Session, actor: Actor, channel: str, payload: dict[str, Any]) -> None:
    """A test goes through the outbox like a reply, but is tried only once."""
    actor.require("admin")
    draft = staff_draft(TEST_TEXT, [])
    session.add(OutboxItem(kind="test", key=f"test {uuid4()}", channel=channel, payload=payload, draft=draft))
    audit.record(session, "test_sent", actor=actor.name, channel=channel)


# The test of a channel that posts events to a fixed address.
EVENT_TEST = ChannelTest(
    lambda settings, _: {"type": "test", "data": {"text": TEST_TEXT, "url": settings.link("/settings/channels")}}
)


def address_probe(subject: str, setting: str) -> Probe:
    return Probe(subject, (setting,), lambda settings, _: probe_address(settings.text(setting)))


def probe_address(url: str) -> None:
    """Checks only that a server listens, because a request could be taken for a reply, an alert or an action."""
    address = urlsplit(url)
    try:
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), PROBE_SECONDS).close()
    except (OSError, ValueError) as error:
        raise Refusal(f"{address.hostname} cannot be reached: {getattr(error, 'strerror', None) or error}.") from None
