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


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """Return the model's JSON schema with each $ref inlined, for a route whose raw body FastAPI cannot describe."""
    schema = model.model_json_schema()
    models = schema.pop("$defs", {})

    def in_place(part: Any) -> Any:
        if isinstance(part, list):
            return [in_place(item) for item in part]
        if not isinstance(part, dict):
            return part
        own = {name: in_place(value) for name, value in part.items() if name != "$ref"}
        return in_place(models[part["$ref"].rpartition("/")[2]]) | own if "$ref" in part else own

    return dict(in_place(schema))


async def _ticket_id(ticket_id: str) -> UUID:
    try:
        return UUID(ticket_id)
    except ValueError:
        raise NotFound("There is no such ticket.") from None


TicketId = Annotated[UUID, Depends(_ticket_id)]
Number = Annotated[int, Path(ge=0, lt=2**63)]
# A stored reason, which the API shows as its sentence.
InWords = Annotated[str | None, BeforeValidator(lambda reason: explain(reason) if isinstance(reason, dict) else reason)]
Ignored = Annotated[
    list[str],
    Field(exclude_if=lambda names: not names, description="Fields of the request that had no effect. Absent if none."),
]


class Input(BaseModel):
    """A misspelt field is an error: ignoring `txet` would approve the unedited draft."""

    model_config = ConfigDict(extra="forbid")


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True)
