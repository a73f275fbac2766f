"""A ticket as server-sent events, for a team's own chat widget."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from ticket_agent.base.errors import NotAuthenticated, NotFound, TooManyAttempts
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.tickets import customer_feed
from ticket_agent.tickets.queries import find_ticket
from web.base.api_auth import Bearer, Viewer, bearer_as
from web.base.schemas import ERRORS, Output, TicketId
from web.base.services import Services

router = APIRouter(prefix="/api/v1/tickets/{ticket_id}/events", tags=["events"], responses=ERRORS)

TICK_SECONDS = 0.25
# A stream ends after this many seconds and its client reconnects, so that an expired key is noticed.
LONGEST_STREAM = 600
MOST_STREAMS = 2000


class FeedLink(Output):
    url: str = Field(description="Opens this ticket alone, from any origin, for a day or until your token is revoked.")


async def _admit_stream(
    services: Services, ticket: TicketId, bearer: Bearer, response: Response, key: str = ""
) -> AsyncIterator[int | None]:
    """Checks the key or token, counts the stream as open, and yields the id of the token that it depends on."""
    if key:
        token_id = customer_feed.check_key(services.feed_secret, ticket, key)
        response.headers["access-control-allow-origin"] = "*"
    else:
        token_id = (await run_in_threadpool(bearer_as, "viewer", services, bearer)).token_id
    updates = await services.read_updates((ticket, 2**63 - 1, token_id))
    if updates.revoked:
        raise NotAuthenticated("The token that made this link has been revoked.")
    if updates.status is None:
        raise NotFound("There is no such ticket.")
    if services.open_streams >= MOST_STREAMS:
        raise TooManyAttempts(f"This web process has {MOST_STREAMS:,} streams open.")
    services.open_streams += 1
    try:
        yield token_id
    finally:
        services.open_streams -= 1


@router.get("", response_class=EventSourceResponse)
async def stream_events(
    services: Services,
    ticket: TicketId,
    token_id: Annotated[int | None, Depends(_admit_stream)],
    last_event_id: Annotated[int, Header(ge=0, lt=2**63)] = 0,
    seconds: Annotated[
        float, Query(ge=0, le=LONGEST_STREAM, description="End the stream after this long.")
    ] = LONGEST_STREAM,
) -> AsyncIterator[ServerSentEvent]:
    """`reply` for each delivered reply, and `status` at the start and on each change. No draft and no note."""
    status, end = None, time.monotonic() + seconds
    while True:
        try:
            updates = await services.read_updates((ticket, last_event_id, token_id))
        except DATABASE_UNREACHABLE:
            return
        for reply in updates.replies:
            last_event_id = reply.id
            message = {"author": reply.author, "kind": reply.kind, "text": reply.text, "created_at": reply.created_at}
            yield ServerSentEvent(event="reply", id=str(reply.id), data=message)
        if updates.status and updates.status != status:
            yield ServerSentEvent(event="status", id=str(last_event_id), data={"status": updates.status}, retry=1000)
        if (status := updates.status) is None or time.monotonic() >= end:
            return
        # All streams wake on the same tick, and so share one query.
        await asyncio.sleep(TICK_SECONDS - time.monotonic() % TICK_SECONDS)


@router.options("", include_in_schema=False)
async def allow_resuming() -> Response:
    """Some browsers ask before they send Last-Event-ID to another origin."""
    allowed = {"access-control-allow-origin": "*", "access-control-allow-headers": "last-event-id, cache-control"}
    return Response(status_code=204, headers=allowed)


@router.post("/link")
def make_link(services: Services, actor: Viewer, ticket: TicketId) -> FeedLink:
    """An address of the stream that a customer's browser may be given."""
    with services.database.reading() as session:
        find_ticket(session, ticket)
    key = customer_feed.issue_key(services.feed_secret, ticket, actor.token_id)
    return FeedLink(url=services.settings.link(f"/api/v1/tickets/{ticket}/events?key={key}"))
