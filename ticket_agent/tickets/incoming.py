"""The message that webhook and API callers post."""

import json
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from ticket_agent.base.errors import InvalidInput, validated
from ticket_agent.base.text.cleaning import storable

MOST_NAMED = 50


def _cleaned(value: Any) -> Any:
    return storable(value).strip() if isinstance(value, str) else value


def _identifier(value: Any) -> Any:
    # Cleaning could make two customers' identifiers equal, so these are refused instead.
    if isinstance(value, str) and storable(value) != value:
        raise ValueError("must not hold NUL or an unpaired surrogate")
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return None if isinstance(value, str) and not value.strip() else value


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return text


# These only describe. The validators refuse, in words of their own.
NOT_BLANK: dict[str, Any] = {"minLength": 1, "pattern": r"\S"}
IDENTITIES: list[Any] = [
    {"required": ["id"], "properties": {"id": {"type": "string", **NOT_BLANK}}},
    {"required": ["email"], "properties": {"email": {"type": "string", "format": "email"}}},
]

Cleaned = Annotated[str, BeforeValidator(_cleaned)]
Words = Annotated[Cleaned, AfterValidator(_not_empty), Field(json_schema_extra=NOT_BLANK)]
Identifier = Annotated[Annotated[str, Field(max_length=255)] | None, BeforeValidator(_identifier)]


class Customer(BaseModel):
    model_config = ConfigDict(json_schema_extra={"anyOf": IDENTITIES})

    id: Identifier = Field(None, description="Your id for the customer. Where given, it alone is the identity.")
    email: Identifier = Field(None, json_schema_extra={"format": "email"})
    name: Annotated[Cleaned, Field(max_length=255)] | None = None

    @field_validator("email")
    @classmethod
    def _looks_like_an_address(cls, email: str | None) -> str | None:
        if email is None:
            return None
        local, _, domain = email.strip().rpartition("@")
        if not (local and domain and email.strip().isprintable()):
            raise ValueError("must be an e-mail address")
        return email.strip()

    @model_validator(mode="after")
    def _has_identity(self) -> Self:
        if self.id is None and self.email is None:
            raise ValueError("needs an email, an id or both")
        return self

    @property
    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @property
    def key(self) -> str:
        return f"id:{self.id}" if self.id is not None else f"email:{str(self.email).lower()}"


class IncomingMessage(BaseModel):
    conversation: Identifier = Field(None, description="A known one from the same customer continues its ticket.")
    customer: Customer
    subject: Annotated[Cleaned, Field(max_length=2000)] | None = None
    text: Words


def parse_message(body: bytes) -> tuple[IncomingMessage, list[str]]:
    """Also gives the names of the fields that mean nothing here, so that the caller can be told."""
    posted = read_json(body)
    message = validated(IncomingMessage, posted)
    unknown = [name for name in posted if name not in IncomingMessage.model_fields]
    unknown += [f"customer.{name}" for name in posted["customer"] if name not in Customer.model_fields]
    return message, [storable(name[:100]) for name in unknown[:MOST_NAMED]]


def read_json(body: bytes) -> Any:
    try:
        # Unlike pydantic's parser, json accepts half an emoji, which is no reason to lose a ticket.
        return json.loads(body)
    except RecursionError:
        raise InvalidInput("The body is JSON nested too deeply.") from None
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON in UTF-8: {error}.") from None
