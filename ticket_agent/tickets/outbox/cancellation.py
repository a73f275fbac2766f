"""Stopping outbox items and leaving the ticket's status to the caller, who holds the ticket's lock."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Reason, Why, add_reason
from ticket_agent.storage import audit
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.statuses import OutboxMove
from ticket_agent.storage.models.tickets import Ticket

# The items that answer a customer, unlike notices and handovers.
ANSWERS = OutboxItem.kind.in_(("reply", "action"))


def lock_pending(session: Session, ticket_ids: Collection[UUID], *which: ColumnElement[bool]) -> list[OutboxItem]:
    """Oldest first. The ticket's lock is not enough, because a worker sets `may_have_left` without that lock."""
    pending = select(OutboxItem).filter_by(state="pending").where(OutboxItem.ticket_id.in_(ticket_ids), *which)
    locked = pending.order_by(OutboxItem.id).with_for_update()
    return list(session.scalars(locked, execution_options={"populate_existing": True}))


def stop(
    session: Session,
    ticket: Ticket | None,
    item: OutboxItem,
    reason: Reason,
    *,
    move: OutboxMove = OutboxMove.WITHDRAW,
    actor: str = audit.ASSISTANT,
) -> Reason:
    """Ends an item, and returns the reason as recorded. The log keeps a reply whole, so staff can put it back."""
    if move is OutboxMove.WITHDRAW and item.may_have_left:
        move = OutboxMove.GIVE_UP
    if item.may_have_left and item.kind == "reply" and not Why.IN_DOUBT.is_in(reason):
        reason = add_reason(reason, Why.MAY_HAVE_ARRIVED())
    item.move(move)
    item.lease, item.reason = None, reason
    event = f"{item.kind}_{'voided' if item.state == 'void' else 'failed'}"
    reply = item.draft if item.kind == "reply" else None
    audit.record(session, event, actor=actor, ticket_id=item.ticket_id, reason=reason, reply=reply)
    if ticket and reply and Why.NOT_DELIVERED_YET.is_in(ticket.failure):
        ticket.failure = None
    if ticket and reply and item.actor not in (None, actor):
        ticket.unsent = {"actor": str(item.actor), "reason": reason, "held_back": item.state == "void"}
    return reason
