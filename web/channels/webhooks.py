"""The doors for mail and for Chatwoot."""

import base64
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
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
from ticket_agent.channels.chatwoot import intake
from ticket_agent.channels.email.intake import receive_mail
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.accounts.tokens import token_holder
from ticket_agent.storage.models.channels import ChannelValue
from web.base.schemas import ERRORS
from web.base.services import AppServices, Services
from web.channels import provider_bodies
from web.tickets.schemas import Accepted

router = APIRouter(prefix="/webhooks", tags=["channels"], responses=ERRORS)

UNWRAP: dict[str, Callable[[Mapping[str, str], bytes], providers.PostedMail]] = {
    "postmark": providers.postmark,
    "sendgrid": providers.sendgrid,
    "mailgun": providers.mailgun,
}


@router.post("/email", status_code=202, openapi_extra=provider_bodies.RAW_MAIL)
async def receive_raw_mail(request: Request, services: Services) -> Accepted:
    """Takes a whole mail, with a token as bearer or as the password of Basic credentials."""
    async with services.track_health("email in"):
        await run_in_threadpool(_check_token, services, request)
        if not (raw := await request.body()).strip():
            raise InvalidInput("The body is empty. Send the whole mail.")
        return Accepted(id=await run_in_threadpool(lambda: _store(services, parse_mail(raw), raw)))


@router.post("/email/mailgun/mime", openapi_extra=provider_bodies.MAILGUN)
async def receive_from_mailgun(request: Request, services: Services) -> Accepted:
    """For a Mailgun route. Checks its signature."""
    return await _receive_wrapped(request, services, "mailgun")


@router.post("/email/{provider}", openapi_extra=provider_bodies.POSTMARK_OR_SENDGRID)
async def receive_from_provider(
    request: Request, services: Services, provider: Literal["postmark", "sendgrid"]
) -> Accepted:
    """Postmark posts JSON, and SendGrid a form. Put a token in the URL, as the password of Basic credentials."""
    return await _receive_wrapped(request, services, provider)


@router.post("/chatwoot", status_code=204, openapi_extra=provider_bodies.CHATWOOT)
async def receive_from_chatwoot(request: Request, services: Services, key: str = "") -> None:
    """The outgoing URL of a Chatwoot agent bot."""
    settings = services.settings
    async with services.track_health("chatwoot in"):
        body = await request.body()
        intake.verify(plain(settings.chatwoot_secret), body, request.headers, key)
        store = partial(intake.receive_event, body=body, notes_only=settings.chatwoot_mode == "notes")
        await run_in_threadpool(services.database.retrying, store)
    services.tasks.send(Task.RUN_TICKETS)


async def _receive_wrapped(request: Request, services: AppServices, provider: str) -> Accepted:
    """Answers 200, which all three need. It never gives the status that ends a provider's retries (Postmark's 403,
    Mailgun's 406): what is refused here is a wrong set-up, and the mail should still come once that is mended."""

    def unwrap(body: bytes) -> UUID:
        key = plain(services.settings.mailgun_signing_key)
        token = providers.verify_mailgun(request.headers, body, key, now=time.time()) if signed else None
        wrapped = UNWRAP[provider](request.headers, body)
        return _store(services, wrapped.parse(), wrapped.raw, token)

    signed = provider == "mailgun"
    async with services.track_health("email in"):
        if not signed:
            await run_in_threadpool(_check_token, services, request)
        return Accepted(id=await run_in_threadpool(unwrap, await request.body()))


def _check_token(services: AppServices, request: Request) -> None:
    """Never 403, which makes Postmark give a mail up for good."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(secret).decode().partition(":")
            secret = password or user
    if not secret:
        raise NotAuthenticated("Send an API token as bearer, or as the password of Basic credentials.")
    with services.database.transaction() as session:
        if not token_holder(session, secret).can("submitter"):
            raise NotAuthenticated("This token may not submit tickets.")


def _store(services: AppServices, mail: Mail, raw: bytes, mailgun_token: str | None = None) -> UUID:
    def store(session: Session) -> UUID:
        if mailgun_token:
            _use_once(session, mailgun_token, mail)
        return receive_mail(session, services.settings, mail, raw)

    ticket_id = services.database.retrying(store)
    services.tasks.send(Task.RUN_TICKETS)
    return ticket_id


def _use_once(session: Session, token: str, mail: Mail) -> None:
    """Mailgun's signature does not cover the mail. Its timestamp is refused long before a token is forgotten."""
    prefix = "mailgun token "
    session.execute(
        delete(ChannelValue).where(
            ChannelValue.name.startswith(prefix), ChannelValue.created_at < func.now() - timedelta(days=1)
        )
    )
    if (used := session.get(ChannelValue, prefix + token)) is None:
        session.add(ChannelValue(name=prefix + token, value={"mail": mail.key}))
    elif used.value["mail"] != mail.key:
        raise NotAuthenticated("This signature was already used for another mail.")
