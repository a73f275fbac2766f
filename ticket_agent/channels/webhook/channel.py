"""Declares the signed webhook. Its settings are the engine's own, because the API and the alerts use them too."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings
from ticket_agent.channels.connection_test import EVENT_TEST, TEST_TEXT, address_probe
from ticket_agent.channels.declaration import Channel, Inbound, Outbound, Setup, SetupField
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.webhook.sender import ReplyWebhook
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, Delivery, DeliveryFailure


def _post_test_event(settings: Settings, database: Database) -> str:
    """The event bypasses the outbox, because the workers do not know the new address yet."""
    payload = EVENT_TEST.payload(settings, "")
    test = Delivery(0, uuid4(), uuid4(), "test", "webhook", None, payload, TEST_TEXT, False, [], datetime.now(UTC))

    async def post() -> DeliveryFailure | None:
        poster = Poster()
        try:
            return await ReplyWebhook(settings, database, poster).send(Attempt(test, lambda: asyncio.sleep(0)))
        finally:
            await poster.close()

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
