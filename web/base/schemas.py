"""The base classes, parameter types and error responses that every API module uses."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends, Path
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import explain


class Problem(BaseModel):
    detail: str = Field(description="The cause, in a sentence.")


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        401: "The token or signature is missing or wrong.",
        403: "The token's role does not allow this.",
        404: "There is no such thing.",
        408: "The body arrived too slowly.",
        409: "The revision is stale, or the ticket's status does not allow this.",
        413: "The body is larger than 1 MiB.",
        422: "The content is not valid.",
        503: "The database is away, or its disk is full. Try again.",
    }.items()
}


async def _ticket_id(ticket_id: str) -> UUID:
    try:
        return UUID(ticket_id)
    except ValueError:
        raise NotFound("There is no such ticket.") from None


TicketId = Annotated[UUID, Depends(_ticket_id)]
Number = Annotated[int, Path(ge=0, lt=2**63)]
# A stored reason, which the API shows as its sentence.
InWords = Annotated[str | None, BeforeValidator(lambda reason: explain(reason) if isinstance(reason, dict) else reason)]


class Input(BaseModel):
    """A misspelt field is an error: ignoring `txet` would approve the unedited draft."""

    model_config = ConfigDict(extra="forbid")


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True)
