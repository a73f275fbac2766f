"""What mail providers and Chatwoot post, as far as it is read. These describe the routes, and check nothing."""

from typing import Any

from ticket_agent.channels.chatwoot.events import MessageCreated, Resolved
from web.base.schemas import schema_of

Schema = dict[str, Any]


def _body(content: dict[str, Schema]) -> Schema:
    return {"requestBody": {"required": True, "content": {kind: {"schema": one} for kind, one in content.items()}}}


def _texts(required: list[str], optional: list[str], **others: Schema) -> Schema:
    properties = {name: {"type": "string"} for name in required + optional} | others
    return {"type": "object", "properties": properties, "required": required}


def _event(schema: Schema, **fixed: list[str]) -> Schema:
    properties = {name: {"type": "string", "enum": values} for name, values in fixed.items()}
    return schema | {"properties": properties | schema["properties"], "required": [*fixed, *schema["required"]]}


_POSTMARK = _texts(
    ["From"],
    ["RawEmail", "To", "Cc", "ReplyTo", "Subject", "Date", "TextBody", "HtmlBody"],
    FromFull=_texts([], ["Email", "Name"]),
    Headers={"type": "array", "items": _texts(["Name", "Value"], [])},
    Attachments={"type": "array", "items": _texts([], ["Name", "ContentType", "Content", "ContentID"])},
)
_SENDGRID = _texts([], ["email", "headers", "text", "html", "envelope", "charsets", "content-ids", "dkim", "spf"]) | {
    "anyOf": [{"required": ["email"]}, {"required": ["headers"]}]
}
_MAILGUN = _texts(["timestamp", "token", "signature", "body-mime"], ["sender"])
_CHATWOOT = {
    "description": "Any other event is accepted, and changes nothing.",
    "anyOf": [
        _event(schema_of(MessageCreated), event=["message_created", "message_updated"]),
        _event(
            schema_of(Resolved), event=["conversation_resolved", "conversation_status_changed"], status=["resolved"]
        ),
    ],
}

RAW_MAIL = _body({"message/rfc822": {"type": "string", "minLength": 1}})
POSTMARK_OR_SENDGRID = _body({"application/json": _POSTMARK, "multipart/form-data": _SENDGRID})
MAILGUN = _body({"application/x-www-form-urlencoded": _MAILGUN, "multipart/form-data": _MAILGUN})
CHATWOOT = _body({"application/json": _CHATWOOT})
