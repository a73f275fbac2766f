"""Declares the signed webhook. Its settings are the engine's own, because the API and the alerts use them too."""

import asyncio
from base64 import b64encode
from contextlib import aclosing
from pathlib import Path
from typing import Any

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings
from ticket_agent.channels.connection_test import EVENT_TEST, TEST_TEXT, address_probe
from ticket_agent.channels.declaration import Channel, Inbound, Outbound, Setup, SetupField
from ticket_agent.channels.posting import EventSender, Poster
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure


class ReplyWebhook(EventSender):
    def __init__(self, settings: Settings, database: Database, poster: Poster) -> None:
        super().__init__(settings.reply_url, settings, database, poster)

    def event_of(self, attempt: Attempt) -> tuple[str, Any]:
        delivery = attempt.delivery
        if delivery.kind == "test":
            return super().event_of(attempt)
        data: dict[str, Any] = {"ticket": str(delivery.ticket_id), **delivery.payload, "text": delivery.text}
        if delivery.kind == "notice":
            data["notice"] = True
        if attempt.files:
            data["attachments"] = [
                {"name": file.name, "content_type": file.content_type, "content": b64encode(file.content).decode()}
                for file in attempt.files
            ]
        return "ticket.reply", data


def _post_test_event(settings: Settings, database: Database) -> str:
    """The event bypasses the outbox, because the workers do not know the new address yet."""
    test = Attempt.without_outbox("test", "webhook", EVENT_TEST.payload(settings, ""), TEST_TEXT)

    async def post() -> DeliveryFailure | None:
        async with aclosing(Poster()) as poster:
            return await ReplyWebhook(settings, database, poster).send(test)

    if failure := asyncio.run(post()):
        raise Refusal(f"An event of the type `test` was posted, and {failure.cause}. It must answer with a 2xx.")
    return "The receiver took a test event"


WEBHOOK = Channel(
    name="webhook",
    title="The webhook",
    inbound=Inbound(title="Signed webhook", add_routes="ticket_agent.channels.webhook.routes:add_routes"),
    outbound=Outbound(
        title="Replies by webhook", needs=("reply_url",), sender=ReplyWebhook, drops_repeats=True, test=EVENT_TEST
    ),
    probes=(address_probe("Reply address", "reply_url"),),
    setup=Setup(
        title="Your own system",
        fields=(
            SetupField(
                "reply_url",
                "Replies are posted to",
                "https://app.example.org/support/replies",
                noun="address for replies",
            ),
        ),
        test=_post_test_event,
        template=Path(__file__).with_name("setup.html"),
    ),
)
