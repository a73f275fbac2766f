"""What the outbox asks of a channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from ticket_agent.outbox.models import AlertChannel, OutboxKind
from ticket_agent.tickets.models import Attachment, Channel


@dataclass(frozen=True)
class Delivery:
    item_id: int
    lease: UUID
    # The same on every attempt.
    delivery_id: UUID
    kind: OutboxKind
    channel: Channel | AlertChannel
    ticket_id: UUID | None
    payload: dict[str, Any]
    text: str
    attachment_ids: list[int]
    created_at: datetime


@dataclass(frozen=True)
class Failure:
    # Shown to staff, so it holds no credential.
    cause: str
    permanent: bool = False
    retry_after: float = 0


class Sender(Protocol):
    async def send(self, delivery: Delivery, files: Sequence[Attachment]) -> Failure | None:
        """Makes one attempt."""
