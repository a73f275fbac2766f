"""The message that webhook and API callers post."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Annotated, Any, NamedTuple, Self
from uuid import UUID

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
from ticket_agent.base.reasons import Reason
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.models.tickets import TEST_KEY_PREFIX, Channel, Verifier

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

CleanText = Annotated[str, BeforeValidator(_cleaned)]
RequiredText = Annotated[CleanText, AfterValidator(_not_empty), Field(json_schema_extra=NOT_BLANK)]
Identifier = Annotated[Annotated[str, Field(max_length=255)] | None, BeforeValidator(_identifier)]


class Customer(BaseModel):
    model_config = ConfigDict(json_schema_extra={"anyOf": IDENTITIES})

    id: Identifier = Field(None, description="Your id for the customer. Where given, it alone is the identity.")
    email: Identifier = Field(None, json_schema_extra={"format": "email"})
    name: Annotated[CleanText, Field(max_length=255)] | None = None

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
    subject: Annotated[CleanText, Field(max_length=2000)] | None = None
    text: RequiredText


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


# Whoever can post on these channels vouches for the customer whom they name.
VOUCHED: dict[Channel, Verifier] = {
    "webhook": "signature",
    "api": "token",
    "demo": "installation",
    "test": "installation",
}
ConversationKey = tuple[str, str | None]


class EarlierMessage(NamedTuple):
    ticket_id: UUID
    fingerprint: int | None
    content: tuple[str, str | None, str]


@dataclass(frozen=True)
class Submission:
    message: IncomingMessage
    channel: Channel
    delivery_key: str | None = None
    route: dict[str, Any] | None = None
    caution: Reason | None = None
    # Who wrote it, if that is not the message's customer.
    writer: Customer | None = None
    # For a channel that verifies some of its messages only.
    verified_by: Verifier | None = None
    # The token whose key `delivery_key` is.
    submitter: str = ""

    @cached_property
    def customer_key(self) -> str:
        """A test may borrow a customer's identity for look-ups, but shares no memory with their real tickets."""
        return (TEST_KEY_PREFIX if self.channel == "test" else "") + self.message.customer.key

    @property
    def writer_key(self) -> str:
        return self.writer.key if self.writer else self.customer_key

    @property
    def verifier(self) -> Verifier | None:
        return VOUCHED.get(self.channel, self.verified_by)

    @property
    def verifies_requester(self) -> bool:
        return self.verifier is not None and self.writer_key == self.customer_key

    @property
    def thread(self) -> ConversationKey:
        return self.customer_key, self.message.conversation

    @property
    def content(self) -> tuple[str, str | None, str]:
        return *self.thread, self.message.text

    @cached_property
    def fingerprint(self) -> int:
        digest = blake2b(self.message.model_dump_json(exclude_defaults=True).encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def repeats(self, earlier: EarlierMessage) -> bool:
        """A message of format 1 has no fingerprint, and is compared as far as it was stored."""
        return earlier.content == self.content and earlier.fingerprint in (None, self.fingerprint)
