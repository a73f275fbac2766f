"""A customer's message as a channel hands it in: who wrote it, what verified them, and how a repeat is known."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple
from uuid import UUID

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.tickets import TEST_KEYS, Channel, Verifier
from ticket_agent.tickets.incoming import Customer, IncomingMessage

# Whoever can post on these channels vouches for the customer whom they name.
VOUCHED: dict[Channel, Verifier] = {
    "webhook": "signature",
    "api": "token",
    "demo": "installation",
    "test": "installation",
}

Thread = tuple[str, str | None]


class Earlier(NamedTuple):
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
        return (TEST_KEYS if self.channel == "test" else "") + self.message.customer.key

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
    def thread(self) -> Thread:
        return self.customer_key, self.message.conversation

    @property
    def content(self) -> tuple[str, str | None, str]:
        return *self.thread, self.message.text

    @cached_property
    def fingerprint(self) -> int:
        digest = blake2b(self.message.model_dump_json(exclude_defaults=True).encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def repeats(self, earlier: Earlier) -> bool:
        """A message of format 1 has no fingerprint, and is compared as far as it was stored."""
        return earlier.content == self.content and earlier.fingerprint in (None, self.fingerprint)
