"""Deleting what is past its retention time."""

from datetime import timedelta

from sqlalchemy import delete, exists, func, select

from ticket_agent.base.settings import Settings
from ticket_agent.operations.privacy.erasure import delete_tickets
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.console import Receipt
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket

PRUNED_AT_ONCE = 200
# A browser may ask about an unanswered console post for a week, so its receipt is kept a day longer.
RECEIPT_LIFETIME = timedelta(days=8)


def prune(database: Database, settings: Settings) -> None:
    """Delete old receipts, and finished tickets on which nothing has happened for the retention time."""
    with database.transaction() as session:
        session.execute(delete(Receipt).where(Receipt.created_at < func.now() - RECEIPT_LIFETIME))
    if settings.retention_days is None:
        return
    limit = func.now() - timedelta(days=settings.retention_days)
    unsettled = (OutboxItem.state == "pending") | (OutboxItem.in_doubt & (OutboxItem.kind == "action"))
    old = select(Ticket.id).where(
        Ticket.status.in_(("answered", "closed")),
        Ticket.created_at < limit,
        ~exists().where(Message.ticket_id == Ticket.id, Message.created_at >= limit),
        ~exists().where(AuditEvent.ticket_id == Ticket.id, AuditEvent.created_at >= limit),
        ~exists().where(OutboxItem.ticket_id == Ticket.id, unsettled),
    )
    with database.exclusively("pruning", wait=False) as more:
        while more:
            with database.transaction() as session:
                ids = session.scalars(old.limit(PRUNED_AT_ONCE).with_for_update(of=Ticket, skip_locked=True)).all()
                # The condition is checked again under the lock, in case a message has just arrived.
                delete_tickets(session, session.scalars(old.where(Ticket.id.in_(ids))).all())
            more = len(ids) == PRUNED_AT_ONCE
