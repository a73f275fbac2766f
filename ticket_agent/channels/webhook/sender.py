"""Replies to webhook and API tickets."""

import base64
from typing import Any

from ticket_agent.base.settings import Settings
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.signing import load_secrets
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure


class ReadableInApi:
    """Sends nothing. A caller with no address for replies reads the reply from the API once it is recorded."""

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        return None


class ReplyWebhook:
    def __init__(self, settings: Settings, database: Database, poster: Poster) -> None:
        self._poster, self._url, self._secret = poster, str(settings.reply_url), load_secrets(settings, database).reply

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery, files = attempt.delivery, attempt.files
        if delivery.kind == "test":
            return await self._poster.post_event(self._url, self._secret, delivery, "test", delivery.payload["data"])
        data: dict[str, Any] = {"ticket": str(delivery.ticket_id), **delivery.payload, "text": delivery.text}
        if delivery.kind == "notice":
            data["notice"] = True
        if files:
            data["attachments"] = [
                {
                    "name": file.name,
                    "content_type": file.content_type,
                    "content": base64.b64encode(file.content).decode(),
                }
                for file in files
            ]
        return await self._poster.post_event(self._url, self._secret, delivery, "ticket.reply", data)
