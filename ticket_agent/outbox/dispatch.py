"""Claiming replies for sending. This is the last moment at which authority can be checked, so it is."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, aliased

from ticket_agent.knowledge.articles import current_versions
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.outbox.outcomes import abandon
from ticket_agent.policy import Policies, load_policies
from ticket_agent.tickets.models import Channel, Ticket


@dataclass(frozen=True)
class Delivery:
    item_id: int
    lease: UUID
    delivery_id: UUID
    ticket_id: UUID
    channel: Channel
    recipient: dict[str, Any]
    text: str
    created_at: datetime


_earlier = aliased(OutboxItem)
_due = (
    select(OutboxItem, Ticket, func.now())
    .join(Ticket)
    .where(
        OutboxItem.state == "pending",
        OutboxItem.due_at <= func.now(),
        # A ticket's replies arrive in the order in which they were written.
        ~exists().where(
            _earlier.ticket_id == OutboxItem.ticket_id, _earlier.state == "pending", _earlier.id < OutboxItem.id
        ),
    )
    .order_by(OutboxItem.due_at)
    .with_for_update(of=[OutboxItem, Ticket], skip_locked=True)
)


def claim_deliveries(session: Session, limit: int, lease_seconds: float) -> list[Delivery]:
    rows = session.execute(_due.limit(limit)).all()
    if not rows:
        return []
    policies = load_policies(session, {ticket.category for _, ticket, _ in rows})
    versions = current_versions(session, list({source["article"] for item, _, _ in rows for source in item.cited}))
    deliveries = []
    for item, ticket, now in rows:
        if reason := _why_not(item, ticket, policies, versions):
            abandon(session, ticket, item, reason)
            continue
        item.lease, item.due_at, item.attempts = uuid4(), now + timedelta(seconds=lease_seconds), item.attempts + 1
        deliveries.append(
            Delivery(
                item_id=item.id,
                lease=item.lease,
                delivery_id=item.delivery_id,
                ticket_id=ticket.id,
                channel=ticket.channel,
                recipient=item.recipient,
                text=item.draft["text"],
                created_at=item.created_at,
            )
        )
    return deliveries


def _why_not(item: OutboxItem, ticket: Ticket, policies: Policies, versions: dict[str, int]) -> str | None:
    # Once attempted, a reply may have arrived: a newer message no longer stops it, and a retry keeps its id.
    if item.attempts == 0 and item.revision < ticket.asked_revision:
        return "The customer wrote again"
    if item.actor is None and (reason := policies.why_review(ticket.category, ticket.confidence or 0)):
        return reason
    for source in item.cited:
        if versions.get(source["article"]) != source["version"]:
            return f"The article {source['article']} changed before the reply left"
    return None
