"""Sending a test on a channel. It takes the same way as a reply, and is tried once."""

import asyncio
import re
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.composing import deliverable
from ticket_agent.base.settings import Settings
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.registry import channels
from ticket_agent.channels.webhook.sender import ReplyWebhook
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.types.drafts import staff_draft
from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure

TEXT = "This is a test from ticket-agent."


def queue_test(session: Session, actor: Actor, settings: Settings, channel: str, target: str) -> None:
    actor.require("admin")
    if (found := channels(settings).get(channel)) is None or not found.can_send:
        raise InvalidInput((found and found.problem) or "That channel is not set up.")
    payload: dict[str, Any] = _event(settings)
    if channel == "email":
        payload = {"customer": {"email": deliverable(target)}, "subject": TEXT}
    elif channel == "chatwoot":
        if not (place := re.fullmatch(r"(\d{1,18})/(\d{1,18})", target.strip(), re.ASCII)):
            raise InvalidInput(
                "Give the ids of an account and a conversation, such as 1/42. The test is a private note."
            )
        payload = {"route": {"account": int(place[1]), "conversation": int(place[2])}}
    session.add(
        OutboxItem(kind="test", key=f"test {uuid4()}", channel=channel, payload=payload, draft=staff_draft(TEXT, []))
    )
    audit.record(session, "test_sent", actor=actor.name, channel=channel)


async def post_test(settings: Settings, secret: str) -> DeliveryFailure | None:
    """To the address for replies, past the outbox, since the workers may not know that address yet."""
    poster = Poster()
    test = Delivery(0, uuid4(), uuid4(), "test", "webhook", None, _event(settings), TEXT, False, [], datetime.now(UTC))
    try:
        return await ReplyWebhook(poster, str(settings.reply_url), secret).send(Attempt(test, lambda: asyncio.sleep(0)))
    finally:
        await poster.close()


def _event(settings: Settings) -> dict[str, Any]:
    return {"type": "test", "data": {"text": TEXT, "url": settings.link("/settings/channels")}}
