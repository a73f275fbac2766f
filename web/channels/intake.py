"""The two doors for a customer's message. Both answer only after it is committed."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse

from ticket_agent.base.errors import InvalidInput
from ticket_agent.channels import signing
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.tickets.incoming import IncomingMessage, Submission, parse_message
from web.base.api_auth import Submitter
from web.base.schemas import ERRORS, schema_of
from web.base.services import AppServices, Services, services_of
from web.tickets.schemas import Accepted

LONGEST_KEY = 255

router = APIRouter(tags=["intake"], responses=ERRORS)


def _message_body() -> dict[str, Any]:
    """The routes read the raw body, since a signature covers its bytes, so FastAPI cannot describe it."""
    schema = schema_of(IncomingMessage)
    example = {"conversation": "c-17", "customer": {"email": "ana@example.com"}, "text": "Where is my order?"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema, "example": example}}}}


SIGNATURE = [{"name": name, "in": "header", "required": True, "schema": {"type": "string"}} for name in signing.HEADERS]


@router.post(
    "/webhooks/tickets",
    status_code=202,
    response_model=Accepted,
    openapi_extra=_message_body() | {"parameters": SIGNATURE},
)
async def receive_webhook(request: Request) -> Response:
    """Takes a message signed as Standard Webhooks. A repeat changes nothing, and is refused if it differs."""
    services = services_of(request)
    async with services.track_health("webhook in"):
        body = await request.body()
        signing.verify(services.webhook_secret, body, request.headers)
        if len(webhook_id := request.headers["webhook-id"]) > LONGEST_KEY:
            raise InvalidInput(f"webhook-id is longer than {LONGEST_KEY} characters.")
        message, unknown = parse_message(body)
        return await _accept(services, Submission(message, "webhook", f"webhook:{webhook_id}"), unknown, "webhook-id")


@router.post("/api/v1/tickets", status_code=202, response_model=Accepted, openapi_extra=_message_body())
async def submit_message(
    request: Request,
    services: Services,
    actor: Submitter,
    idempotency_key: Annotated[str | None, Header(max_length=LONGEST_KEY)] = None,
) -> Response:
    """Opens a ticket, or continues the customer's conversation. A repeated `Idempotency-Key` changes nothing."""
    key = f"api:{idempotency_key}" if idempotency_key else None
    message, unknown = parse_message(await request.body())
    submission = Submission(message, "api", key, submitter=actor.name if key else "")
    return await _accept(services, submission, unknown, "Idempotency-Key")


async def _accept(services: AppServices, submission: Submission, unknown: list[str], key_name: str) -> Response:
    receipt = await services.intake(submission)
    if receipt.key_reused:
        raise InvalidInput(f"This {key_name} was already used for another message. Nothing was stored.")
    services.tasks.send(Task.RUN_TICKETS)
    return JSONResponse({"id": str(receipt.ticket_id)} | ({"ignored": unknown} if unknown else {}), 202)
