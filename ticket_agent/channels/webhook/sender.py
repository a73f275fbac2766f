"""Replies to webhook and API tickets."""

import base64
from dataclasses import dataclass
from typing import Any

from ticket_agent.channels.posting import Poster
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure


class Polling:
    """There is nothing to send: the caller reads the reply from the API once it is recorded."""

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        return None


@dataclass(frozen=True)
class ReplyWebhook:
    poster: Poster
    url: str
    secret: str

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery, files = attempt.delivery, attempt.files
        if delivery.kind == "test":
            return await self.poster.post_event(self.url, self.secret, delivery, "test", delivery.payload["data"])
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
        return await self.poster.post_event(self.url, self.secret, delivery, "ticket.reply", data)
