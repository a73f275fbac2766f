"""Declares the Chatwoot channel, with its settings and its sender of replies, private notes and handovers."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import aiohttp
from pydantic import SecretStr, ValidationError

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import ChannelSettings, HttpUrl, Settings, plain
from ticket_agent.channels.chatwoot.events import Numbered
from ticket_agent.channels.connection_test import address_probe
from ticket_agent.channels.declaration import Channel, ChannelTest, Inbound, Outbound
from ticket_agent.channels.posting import Poster
from ticket_agent.storage.database import Database
from ticket_agent.tickets.outbox.attempts import Attempt, DeliveryFailure

# Chatwoot runs outgoing text through Liquid, where {{contact.email}} would be filled in.
LIQUID = re.compile(r"\{(?=[{%])")


class ChatwootSettings(ChannelSettings):
    chatwoot_url: HttpUrl | None = None
    chatwoot_token: SecretStr | None = None
    chatwoot_secret: SecretStr | None = None
    chatwoot_mode: Literal["reply", "notes"] = "reply"


class ChatwootSender:
    def __init__(self, settings: Settings, _: Database, poster: Poster) -> None:
        own = ChatwootSettings.of(settings)
        self._poster, self._url = poster, str(own.chatwoot_url).rstrip("/")
        self._headers, self._notes_only = {"api_access_token": plain(own.chatwoot_token)}, own.chatwoot_mode == "notes"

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
        if delivery.kind != "handover":
            return None
        # The status must be named, or this route would toggle the conversation's present status.
        return await self._poster.post(f"{base}/toggle_status", {"status": "open"}, self._headers)

    async def _post_message(self, base: str, attempt: Attempt, *, private: bool) -> DeliveryFailure | None:
        fields = {"content": LIQUID.sub("{\u200b", attempt.delivery.text), "message_type": "outgoing"}
        form = aiohttp.FormData(fields | {"private": json.dumps(private)})
        for file in attempt.files:
            form.add_field("attachments[]", file.content, filename=file.name, content_type=file.content_type)
        body = form if attempt.files else {**fields, "private": private}
        return await self._poster.post(f"{base}/messages", body, self._headers, partial(_keep_id, attempt))


def _keep_id(attempt: Attempt, answer: bytes) -> None:
    """If the message fails later, Chatwoot's report names it by this id."""
    with suppress(ValidationError):
        attempt.result = str(Numbered.model_validate_json(answer).id)


def _test_payload(_: Settings, target: str) -> dict[str, Any]:
    if not (ids := re.fullmatch(r"(\d{1,18})/(\d{1,18})", target.strip(), re.ASCII)):
        raise InvalidInput("Give the ids of an account and a conversation, such as 1/42. The test is a private note.")
    return {"route": {"account": int(ids[1]), "conversation": int(ids[2])}}


CHATWOOT = Channel(
    name="chatwoot",
    title="Chatwoot",
    settings=ChatwootSettings,
    inbound=Inbound(
        title="Chatwoot's webhook",
        needs=("chatwoot_secret",),
        add_routes="ticket_agent.channels.chatwoot.routes:add_routes",
    ),
    outbound=Outbound(
        title="Replies in Chatwoot",
        needs=("chatwoot_url", "chatwoot_token"),
        sender=ChatwootSender,
        marks_point_of_no_return=True,
        test=ChannelTest(_test_payload, asks_for="Account/conversation"),
    ),
    probes=(address_probe("Chatwoot address", "chatwoot_url"),),
)
