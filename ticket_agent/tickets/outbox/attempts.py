"""What the outbox hands to a channel for one attempt, and what the channel reports back."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol
from uuid import UUID, uuid4

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.outbox import OutboxKind
from ticket_agent.storage.models.tickets import Attachment


@dataclass(frozen=True)
class Delivery:
    item_id: int
    lease: UUID
    # Every attempt carries the same id, so that the receiver can drop repeats.
    delivery_id: UUID
    kind: OutboxKind
    channel: str
    ticket_id: UUID | None
    payload: dict[str, Any]
    text: str
    # No person approved this message.
    automatic: bool
    attachment_ids: list[int]
    created_at: datetime
    # The lease certainly holds until this `time.time()`. After that, it must be renewed before sending.
    safe_until: float = math.inf
    # An earlier attempt may have arrived, whatever becomes of this attempt.
    left_before: bool = False


@dataclass(frozen=True)
class DeliveryFailure:
    # Staff see this text, so it must hold no credential.
    cause: str
    permanent: bool = False
    retry_after: float = 0
    may_have_arrived: bool = False
    # The fault may lie with this message alone, as with a full mailbox, and not with the channel.
    only_this_message: bool = False


@dataclass
class Attempt:
    delivery: Delivery
    # A channel whose receiver cannot drop repeats awaits this just before sending. After it, a crash or a failure
    # that `may_have_arrived` goes to staff instead of being retried.
    point_of_no_return: Callable[[], Awaitable[None]]
    files: Sequence[Attachment] = ()
    # What staff should be told although the attempt succeeded, such as that a copy was refused.
    warnings: list[Reason] = field(default_factory=list)
    # What an action's service answered, or the channel's own id for the message.
    result: str = ""

    @classmethod
    def without_outbox(cls, kind: OutboxKind, channel: str, payload: dict[str, Any], text: str) -> Attempt:
        """An attempt at a test or an alert, of which nothing is recorded."""
        delivery = Delivery(0, uuid4(), uuid4(), kind, channel, None, payload, text, True, [], datetime.now(UTC))
        return cls(delivery, point_of_no_return=lambda: asyncio.sleep(0))


class Sender(Protocol):
    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        """Makes one attempt, and returns None if it succeeded."""
