"""Telling staff of new and overdue reviews, in digests. Alerts name tickets by number and quote no customer."""

from datetime import timedelta
from typing import Any

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.settings import Settings
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import IN_REVIEW, Ticket
from ticket_agent.tickets.outbox.enqueue import alert_channels, queue_alert

LEAST_GAP = timedelta(minutes=5)
LISTED = 10


def queue_digest(session: Session, settings: Settings) -> None:
    recent = exists().where(OutboxItem.kind == "alert", OutboxItem.created_at > func.now() - LEAST_GAP)
    if not alert_channels(settings) or session.scalar(select(recent)):
        return
    unannounced = (
        select(Ticket.id, Ticket.number, Ticket.category, Ticket.priority, Ticket.due_at, Ticket.unannounced)
        .where(IN_REVIEW, Ticket.unannounced.is_not(None))
        .with_for_update(key_share=True, skip_locked=True)
        .cte()
    )
    tickets = session.connection().execute(
        update(Ticket).where(Ticket.id == unannounced.c.id).values(unannounced=None).returning(*unannounced.c)
    )
    if ordered := sorted(tickets, key=lambda ticket: ticket.due_at):
        queue_alert(session, settings, "reviews.waiting", _digest(settings, ordered))


def _digest(settings: Settings, tickets: list[Any]) -> dict[str, Any]:
    overdue = sum(ticket.unannounced == "overdue" for ticket in tickets)
    new = len(tickets) - overdue
    parts = [f"{count:,} {kind}" for count, kind in ((overdue, "overdue"), (new, "new")) if count]
    return {
        "text": f"Waiting for review: {' and '.join(parts)}",
        "url": settings.link("/"),
        "new": new,
        "overdue": overdue,
        "tickets": [
            {
                "id": str(ticket.id),
                "number": ticket.number,
                "category": ticket.category,
                "priority": ticket.priority,
                "overdue": ticket.unannounced == "overdue",
                "url": settings.link(f"/tickets/{ticket.id}"),
            }
            for ticket in tickets[:LISTED]
        ],
    }
