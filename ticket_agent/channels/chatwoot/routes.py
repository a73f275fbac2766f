"""The route to which Chatwoot posts an agent bot's events."""

import hmac
import time
from collections.abc import Mapping
from functools import partial

from fastapi import APIRouter, Request

from ticket_agent.base.errors import NotAuthenticated
from ticket_agent.base.settings import plain
from ticket_agent.channels.chatwoot.channel import ChatwootSettings
from ticket_agent.channels.chatwoot.events import MessageCreated, Resolved
from ticket_agent.channels.chatwoot.intake import receive_event
from ticket_agent.channels.endpoint import Endpoint
from ticket_agent.channels.openapi import Schema, request_body, schema_of

TOLERANCE_SECONDS = 300


def _event(schema: Schema, **fixed: list[str]) -> Schema:
    properties = {name: {"type": "string", "enum": values} for name, values in fixed.items()}
    return schema | {"properties": properties | schema["properties"], "required": [*fixed, *schema["required"]]}


_MESSAGE = _event(schema_of(MessageCreated), event=["message_created", "message_updated"])
_RESOLVED = _event(
    schema_of(Resolved), event=["conversation_resolved", "conversation_status_changed"], status=["resolved"]
)
_EVENTS = {"description": "Any other event is accepted, and changes nothing.", "anyOf": [_MESSAGE, _RESOLVED]}


def add_routes(router: APIRouter, endpoint: Endpoint) -> None:
    @router.post("/chatwoot", status_code=204, openapi_extra=request_body({"application/json": _EVENTS}))
    async def receive_from_chatwoot(request: Request, key: str = "") -> None:
        """The outgoing URL of a Chatwoot agent bot."""
        settings = ChatwootSettings.of(endpoint.settings)
        async with endpoint.track_health():
            body = await request.body()
            _verify(plain(settings.chatwoot_secret), body, request.headers, key)
            await endpoint.store(partial(receive_event, body=body, notes_only=settings.chatwoot_mode == "notes"))


def _verify(secret: str, body: bytes, headers: Mapping[str, str], key_in_url: str) -> None:
    """Chatwoot signs a bot's webhooks from release 4.13. An older release can only carry the secret in the URL."""
    timestamp, signature = headers.get("x-chatwoot-timestamp", ""), headers.get("x-chatwoot-signature", "")
    if not secret:
        raise NotAuthenticated("Chatwoot is not set up: TICKET_AGENT_CHATWOOT_SECRET is empty.")
    if hmac.compare_digest(key_in_url.encode(errors="replace"), secret.encode()):
        return
    expected = "sha256=" + hmac.new(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
    if not hmac.compare_digest(signature.encode(), expected.encode()):
        raise NotAuthenticated("Chatwoot's signature is missing or wrong.")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > TOLERANCE_SECONDS:
        raise NotAuthenticated("Chatwoot's timestamp is more than five minutes off.")
