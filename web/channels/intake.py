"""The routes by which messages arrive: the API's, and those that the channels declare."""

import logging
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.channels.endpoint import Endpoint
from ticket_agent.channels.openapi import Accepted
from ticket_agent.channels.registry import BUILT_IN, channels
from ticket_agent.channels.webhook.routes import LONGEST_KEY, MESSAGE_BODY, answer_for
from ticket_agent.storage.service_health import HealthLog
from ticket_agent.tickets.incoming import Submission, parse_message
from web.base.api_auth import Submitter
from web.base.schemas import ERRORS
from web.base.services import AppServices, Services

log = logging.getLogger(__name__)

WEBHOOKS = "/webhooks"

router = APIRouter(tags=["intake"], responses=ERRORS)


@router.post("/api/v1/tickets", status_code=202, response_model=Accepted, openapi_extra=MESSAGE_BODY)
async def submit_message(
    request: Request,
    services: Services,
    actor: Submitter,
    idempotency_key: Annotated[str | None, Header(max_length=LONGEST_KEY)] = None,
) -> Response:
    """Opens a ticket, or continues the customer's conversation. A repeated `Idempotency-Key` changes nothing."""
    key = f"api:{idempotency_key}" if idempotency_key else None
    message, ignored = parse_message(await request.body())
    receipt = await services.intake(Submission(message, "api", key, submitter=actor.name if key else ""))
    services.start_runs()
    return answer_for(receipt, ignored, "Idempotency-Key")


def channel_routers(services: AppServices) -> Iterator[APIRouter]:
    for channel in channels().values():
        if not channel.inbound:
            continue
        add_routes, endpoint = channel.inbound.add_routes, Endpoint(channel.name, services)
        its_router = APIRouter(prefix=WEBHOOKS, tags=["channels"], responses=ERRORS)
        try:
            (resolve_name(add_routes) if isinstance(add_routes, str) else add_routes)(its_router, endpoint)
        except (Exception, SystemExit) as error:
            if channel in BUILT_IN:
                raise
            log_failure(log, f'The routes of the extension "{channel.name}" failed to start, and are left out', error)
            cause = f"its routes failed to start ({describe_error(error)})"
            HealthLog(services.database).record(f"{channel.name} in", cause)
        else:
            yield its_router


def body_limits() -> dict[str, int]:
    """The limits that channels declare, by how a path begins. The longest beginning comes first."""
    declared = [channel.inbound.body_limits for channel in channels().values() if channel.inbound]
    return dict(sorted(((WEBHOOKS + path, size) for limits in declared for path, size in limits.items()), reverse=True))
