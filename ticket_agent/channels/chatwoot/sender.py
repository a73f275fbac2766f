"""Posting replies, private notes and handovers through Chatwoot's agent bot API."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import aiohttp
from pydantic import ValidationError

from ticket_agent.base.settings import plain
from ticket_agent.channels.chatwoot.events import Numbered
from ticket_agent.channels.chatwoot.settings import ChatwootSettings
from ticket_agent.channels.posting import Poster
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure

# Chatwoot runs outgoing text through Liquid, where {{contact.email}} would be filled in.
LIQUID = re.compile(r"\{(?=[{%])")


class ChatwootSender:
    def __init__(self, settings: ChatwootSettings, poster: Poster) -> None:
        self._poster, self._url = poster, str(settings.chatwoot_url).rstrip("/")
        self._token, self._notes_only = plain(settings.chatwoot_token), settings.chatwoot_mode == "notes"

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        delivery = attempt.delivery
        route = delivery.payload["route"]
        base = f"{self._url}/api/v1/accounts/{route['account']}/conversations/{route['conversation']}"
        if delivery.kind in ("reply", "notice"):
            if self._notes_only:
                return DeliveryFailure("Chatwoot is in notes mode, in which nothing reaches a customer", permanent=True)
            # Chatwoot takes no idempotency key, and a bot may not list messages to see what arrived.
            await attempt.point_of_no_return()
            return await self._post_message(base, attempt, private=False)
        # Anything else is a private note. A repeated note harms nobody, so it has no point of no return.
        if delivery.text and (failure := await self._post_message(base, attempt, private=True)):
            return failure
        # The status must be named, or this route would toggle the conversation's present status.
        return await self._post(f"{base}/toggle_status", {"status": "open"}) if delivery.kind == "handover" else None

    async def _post_message(self, base: str, attempt: Attempt, *, private: bool) -> DeliveryFailure | None:
        content = LIQUID.sub("{\u200b", attempt.delivery.text)
        url, read = f"{base}/messages", partial(_keep_id, attempt)
        if not attempt.files:
            return await self._post(url, {"content": content, "message_type": "outgoing", "private": private}, read)
        form = aiohttp.FormData({"content": content, "message_type": "outgoing", "private": json.dumps(private)})
        for file in attempt.files:
            form.add_field("attachments[]", file.content, filename=file.name, content_type=file.content_type)
        return await self._poster.post(url, form, {"api_access_token": self._token}, read)

    async def _post(
        self, url: str, body: dict[str, object], read: Callable[[bytes], None] | None = None
    ) -> DeliveryFailure | None:
        headers = {"api_access_token": self._token, "content-type": "application/json"}
        return await self._poster.post(url, json.dumps(body).encode(), headers, read)


def _keep_id(attempt: Attempt, answer: bytes) -> None:
    """If the message fails later, Chatwoot's report names it by this id."""
    with suppress(ValidationError):
        attempt.result = str(Numbered.model_validate_json(answer).id)
