"""A customer's message as a caller posts it, and the submission in which a channel hands it to intake."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Annotated, Any, NamedTuple, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from ticket_agent.base.errors import InvalidInput, validated
from ticket_agent.base.reasons import Reason
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.models.tickets import TEST_KEY_PREFIX

MOST_UNKNOWN_FIELDS = 50


def clean_if_text(value: Any) -> Any:
    return storable(value).strip() if isinstance(value, str) else value


def _identifier(value: Any) -> Any:
    # Cleaning could make two customers' identifiers equal, so an unclean identifier is refused instead.
    if isinstance(value, str) and storable(value) != value:
        raise ValueError("must not hold NUL or an unpaired surrogate")
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return None if isinstance(value, str) and not value.strip() else value


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return text


# These two only describe the rules in the OpenAPI schema. The validators enforce them, with clearer messages.
NOT_BLANK: dict[str, Any] = {"minLength": 1, "pattern": r"\S"}
IDENTITIES: list[Any] = [
    {"required": ["id"], "properties": {"id": {"type": "string", **NOT_BLANK}}},
    {"required": ["email"], "properties": {"email": {"type": "string", "format": "email"}}},
]

CleanText = Annotated[str, BeforeValidator(clean_if_text)]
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

    @property
    def searchable_text(self) -> str:
        return " ".join(
            filter(None, [self.customer.id, self.customer.email, self.customer.name, self.subject, self.text])
        )


def parse_message(body: bytes) -> tuple[IncomingMessage, list[str]]:
    """Returns the message, and the names of the unknown fields so that the caller can be told they were ignored."""
    posted = read_json(body)
    message = validated(IncomingMessage, posted)
    unknown = [name for name in posted if name not in IncomingMessage.model_fields]
    unknown += [f"customer.{name}" for name in posted["customer"] if name not in Customer.model_fields]
    return message, [storable(name[:100]) for name in unknown[:MOST_UNKNOWN_FIELDS]]


def read_json(body: bytes) -> Any:
    try:
        # Unlike pydantic's parser, json accepts an unpaired surrogate. A truncated emoji must not lose a ticket.
        return json.loads(body)
    except RecursionError:
        raise InvalidInput("The body is JSON nested too deeply.") from None
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON in UTF-8: {error}.") from None


# Whoever can post on these channels vouches for the customer whom they name.
VOUCHED: dict[str, str] = {
    "webhook": "signature",
    "api": "token",
    "demo": "installation",
    "test": "installation",
}
ConversationKey = tuple[str, str | None]


class EarlierMessage(NamedTuple):
    """A stored message whose delivery key has come again."""

    ticket_id: UUID
    fingerprint: int | None
    content: tuple[str, str | None, str]


@dataclass(frozen=True)
class Submission:
    message: IncomingMessage
    channel: str
    delivery_key: str | None = None
    route: dict[str, Any] | None = None
    caution: Reason | None = None
    # Who wrote the message, if that is not the ticket's requester.
    writer: Customer | None = None
    # For a channel that verifies some of its messages only.
    verified_by: str | None = None
    # The API token that sent `delivery_key`. Each token has keys of its own.
    submitter: str = ""

    @cached_property
    def customer_key(self) -> str:
        """A test may borrow a customer's identity for look-ups. The prefix keeps it out of that customer's memory."""
        return (TEST_KEY_PREFIX if self.channel == "test" else "") + self.message.customer.key

    @property
    def writer_key(self) -> str:
        return self.writer.key if self.writer else self.customer_key

    @property
    def verifier(self) -> str | None:
        return VOUCHED.get(self.channel, self.verified_by)

    @property
    def verifies_requester(self) -> bool:
        return self.verifier is not None and self.writer_key == self.customer_key

    @property
    def conversation_key(self) -> ConversationKey:
        return self.customer_key, self.message.conversation

    @property
    def content(self) -> tuple[str, str | None, str]:
        return *self.conversation_key, self.message.text

    @cached_property
    def fingerprint(self) -> int:
        digest = blake2b(self.message.model_dump_json(exclude_defaults=True).encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def repeats(self, earlier: EarlierMessage) -> bool:
        """Messages that were stored before fingerprints existed are compared by their content alone."""
        return earlier.content == self.content and earlier.fingerprint in (None, self.fingerprint)

    def ticket_row(self, ticket_id: UUID) -> dict[str, Any]:
        return {
            "id": ticket_id,
            "channel": self.channel,
            "customer_key": self.customer_key,
            "customer": self.message.customer.stored,
            "verified": self.verifies_requester,
            "conversation": self.message.conversation,
            "subject": self.message.subject or "",
            "route": self.route,
        }

    def message_row(self, ticket_id: UUID, revision: int) -> dict[str, Any]:
        return {
            "ticket_id": ticket_id,
            "revision": revision,
            "author": "customer",
            "text": self.message.text,
            "writer": (self.writer or self.message.customer).stored,
            "writer_key": self.writer_key,
            "verified_by": self.verifier,
            "delivery_key": self.delivery_key,
            "submitter": self.submitter,
            "fingerprint": self.fingerprint,
            "caution": self.caution,
        }
