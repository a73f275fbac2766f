"""The routes to which a mail provider posts mail.

Providers get 200, which all three need, and never a status that ends their retries (403 for Postmark, 406 for Mailgun).
A refusal here means a wrong set-up, and the mail should still arrive once that is mended.
"""

import time
from datetime import timedelta
from typing import Literal
from uuid import UUID

from fastapi import APIRouter, Request
from sqlalchemy import delete, func
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from ticket_agent.base.errors import InvalidInput, NotAuthenticated
from ticket_agent.base.mail import providers
from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.settings import plain
from ticket_agent.channels.email.intake import receive_mail
from ticket_agent.channels.email.settings import MailSettings
from ticket_agent.channels.endpoint import Endpoint
from ticket_agent.channels.openapi import Accepted, Schema, request_body
from ticket_agent.storage.models.channels import ChannelValue


def _strings(required: list[str], optional: list[str], **others: Schema) -> Schema:
    properties = {name: {"type": "string"} for name in required + optional} | others
    return {"type": "object", "properties": properties, "required": required}


# These schemas describe the fields that are read. They validate nothing.
_POSTMARK = _strings(
    ["From"],
    ["RawEmail", "To", "Cc", "ReplyTo", "Subject", "Date", "TextBody", "HtmlBody"],
    FromFull=_strings([], ["Email", "Name"]),
    Headers={"type": "array", "items": _strings(["Name", "Value"], [])},
    Attachments={"type": "array", "items": _strings([], ["Name", "ContentType", "Content", "ContentID"])},
)
_SENDGRID = _strings([], ["email", "headers", "text", "html", "envelope", "charsets", "content-ids", "dkim", "spf"])
_SENDGRID["anyOf"] = [{"required": ["email"]}, {"required": ["headers"]}]
_MAILGUN = _strings(["timestamp", "token", "signature", "body-mime"], ["sender"])
RAW_BODY = request_body({"message/rfc822": {"type": "string", "minLength": 1}})
PROVIDER_BODY = request_body({"application/json": _POSTMARK, "multipart/form-data": _SENDGRID})
MAILGUN_BODY = request_body({"application/x-www-form-urlencoded": _MAILGUN, "multipart/form-data": _MAILGUN})


def add_routes(router: APIRouter, endpoint: Endpoint) -> None:
    @router.post("/email", status_code=202, openapi_extra=RAW_BODY)
    async def receive_raw_mail(request: Request) -> Accepted:
        """Takes a whole mail, with a token as bearer or as the password of Basic credentials."""
        async with endpoint.track_health():
            await endpoint.require_token(request.headers)
            if not (raw := await request.body()).strip():
                raise InvalidInput("The body is empty. Send the whole mail.")
            return await _store(endpoint, await run_in_threadpool(parse_mail, raw), raw)

    @router.post("/email/mailgun/mime", openapi_extra=MAILGUN_BODY)
    async def receive_from_mailgun(request: Request) -> Accepted:
        """For a Mailgun route. Checks its signature."""
        async with endpoint.track_health():
            body, key = await request.body(), plain(MailSettings.of(endpoint.settings).mailgun_signing_key)
            token = await run_in_threadpool(providers.verify_mailgun, request.headers, body, key, now=time.time())
            posted = await run_in_threadpool(providers.mailgun, request.headers, body)
            return await _store(endpoint, await run_in_threadpool(posted.parse), posted.raw, token)

    @router.post("/email/{provider}", openapi_extra=PROVIDER_BODY)
    async def receive_from_provider(request: Request, provider: Literal["postmark", "sendgrid"]) -> Accepted:
        """Postmark posts JSON, and SendGrid a form. Put a token in the URL, as the password of Basic credentials."""
        async with endpoint.track_health():
            await endpoint.require_token(request.headers)
            unwrap = providers.postmark if provider == "postmark" else providers.sendgrid
            posted = await run_in_threadpool(unwrap, request.headers, await request.body())
            return await _store(endpoint, await run_in_threadpool(posted.parse), posted.raw)


async def _store(endpoint: Endpoint, mail: Mail, raw: bytes, mailgun_token: str | None = None) -> Accepted:
    def store(session: Session) -> UUID:
        if mailgun_token:
            _use_once(session, mailgun_token, mail)
        return receive_mail(session, endpoint.settings, mail, raw)

    return Accepted(id=await endpoint.store(store))


def _use_once(session: Session, token: str, mail: Mail) -> None:
    """Mailgun signs only a token and a timestamp, so a captured signature must not be accepted for another mail.

    A token is remembered for a day, and its timestamp is refused long before that.
    """
    prefix = "mailgun token "
    expired = ChannelValue.created_at < func.now() - timedelta(days=1)
    session.execute(delete(ChannelValue).where(ChannelValue.name.startswith(prefix), expired))
    if (used := session.get(ChannelValue, prefix + token)) is None:
        session.add(ChannelValue(name=prefix + token, value={"mail": mail.key}))
    elif used.value["mail"] != mail.key:
        raise NotAuthenticated("This signature was already used for another mail.")
