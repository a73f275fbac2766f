"""The audit log of who did what. Each event is written in the same transaction as the act that it records."""

from typing import Any
from uuid import UUID

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.tickets import Ticket

ASSISTANT = "assistant"


def record(
    session: Session, kind: str, *, actor: str = ASSISTANT, ticket_id: UUID | None = None, **detail: Any
) -> None:
    session.add(AuditEvent(ticket_id=ticket_id, kind=kind, actor=actor, detail=detail))


def latest_change(session: Session, kind: str) -> int:
    """The id of the installation's latest event of this kind, or 0."""
    return session.scalar(select(func.max(AuditEvent.id)).filter_by(ticket_id=None, kind=kind)) or 0


def read_log(
    session: Session, *, about: str, actor: str, before: int, limit: int
) -> list[tuple[AuditEvent, int | None]]:
    """Returns events with their tickets' numbers, newest first. `about` is "tickets", "settings" or "" for both."""
    query = select(AuditEvent, Ticket.number).outerjoin(Ticket).order_by(AuditEvent.id.desc()).limit(limit)
    if about:
        query = query.where(AuditEvent.ticket_id.is_not(None) if about == "tickets" else AuditEvent.ticket_id.is_(None))
    if actor:
        query = query.where(AuditEvent.actor.icontains(actor, autoescape=True))
    return list(session.execute(query.where(AuditEvent.id < before) if before else query))
