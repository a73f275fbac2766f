"""Chatwoot's agent bot API, outwards."""

import json
import re
from dataclasses import dataclass

import aiohttp

from ticket_agent.channels.interface import Attempt, Failure
from ticket_agent.channels.posting import Poster

# Chatwoot runs outgoing text through Liquid, where {{contact.email}} would be filled in.
LIQUID = re.compile(r"\{(?=[{%])")


@dataclass(frozen=True)
class Chatwoot:
    poster: Poster
    url: str
    token: str
    notes_only: bool

    async def send(self, attempt: Attempt) -> Failure | None:
        delivery = attempt.delivery
        route = delivery.payload["route"]
        base = f"{self.url.rstrip('/')}/api/v1/accounts/{route['account']}/conversations/{route['conversation']}"
        if delivery.kind in ("reply", "notice"):
            if self.notes_only:
                return Failure("Chatwoot is in notes mode, in which nothing reaches a customer", permanent=True)
            # Chatwoot takes no idempotency key, and a bot may not list messages to see what arrived.
            await attempt.point_of_no_return()
            return await self._post_message(base, attempt, private=False)
        # A note that is repeated after a failure harms nobody.
        if delivery.text and (failure := await self._post_message(base, attempt, private=True)):
            return failure
        # Without a status, this route flips whichever the conversation has.
        return await self._post(f"{base}/toggle_status", {"status": "open"}) if delivery.kind == "handover" else None

    async def _post_message(self, base: str, attempt: Attempt, *, private: bool) -> Failure | None:
        content = LIQUID.sub("{\u200b", attempt.delivery.text)
        if not attempt.files:
            return await self._post(
                f"{base}/messages", {"content": content, "message_type": "outgoing", "private": private}
            )
        form = aiohttp.FormData({"content": content, "message_type": "outgoing", "private": json.dumps(private)})
        for file in attempt.files:
            form.add_field("attachments[]", file.content, filename=file.name, content_type=file.content_type)
        return await self.poster.post(f"{base}/messages", form, {"api_access_token": self.token})

    async def _post(self, url: str, body: dict[str, object]) -> Failure | None:
        headers = {"api_access_token": self.token, "content-type": "application/json"}
        return await self.poster.post(url, json.dumps(body).encode(), headers)
