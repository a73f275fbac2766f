"""Replies to webhook and API tickets."""

import base64
from dataclasses import dataclass
from typing import Any

from ticket_agent.channels.interface import Attempt, Failure
from ticket_agent.channels.posting import Poster


@dataclass(frozen=True)
class ReplyWebhook:
    poster: Poster
    url: str | None
    secret: str

    async def send(self, attempt: Attempt) -> Failure | None:
        """With no URL there is nothing to do: callers read the reply from the API once it is recorded."""
        if self.url is None:
            return None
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
