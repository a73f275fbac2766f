"""The route of the signed webhook, and what it shares with the API's route for submitting a message."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from ticket_agent.base.errors import InvalidInput
from ticket_agent.channels import signing
from ticket_agent.channels.endpoint import Endpoint
from ticket_agent.channels.openapi import Accepted, request_body, schema_of
from ticket_agent.tickets.incoming import IncomingMessage, Submission, parse_message
from ticket_agent.tickets.intake import IntakeResult

LONGEST_KEY = 255
MESSAGE_BODY = request_body(
    {"application/json": schema_of(IncomingMessage)},
    example={"conversation": "c-17", "customer": {"email": "ana@example.com"}, "text": "Where is my order?"},
)
SIGNATURE = [{"name": name, "in": "header", "required": True, "schema": {"type": "string"}} for name in signing.HEADERS]


def add_routes(router: APIRouter, endpoint: Endpoint) -> None:
    secret = signing.load_secrets(endpoint.settings, endpoint.database).incoming
    # The API reference lists this route beside POST /api/v1/tickets.
    router.tags = ["intake"]

    @router.post(
        "/tickets", status_code=202, response_model=Accepted, openapi_extra=MESSAGE_BODY | {"parameters": SIGNATURE}
    )
    async def receive_webhook(request: Request) -> Response:
        """Takes a message signed as Standard Webhooks. A repeat changes nothing, and is refused if it differs."""
        async with endpoint.track_health():
            body = await request.body()
            signing.verify(secret, body, request.headers)
            if len(webhook_id := request.headers["webhook-id"]) > LONGEST_KEY:
                raise InvalidInput(f"webhook-id is longer than {LONGEST_KEY} characters.")
            message, ignored = parse_message(body)
            result = await endpoint.accept(Submission(message, "webhook", f"webhook:{webhook_id}"))
            return answer_for(result, ignored, "webhook-id")


def answer_for(result: IntakeResult, ignored: list[str], key_header: str) -> Response:
    if result.key_reused:
        raise InvalidInput(f"This {key_header} was already used for another message. Nothing was stored.")
    return JSONResponse({"id": str(result.ticket_id)} | ({"ignored": ignored} if ignored else {}), 202)
