"""Enforcing the SLA: deadlines, escalation, waiting notices and alerts to staff. Nothing here approves a reply."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, exists, func, or_, select, text, update
from sqlalchemy.orm import Session

from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import IN_REVIEW, Message, Ticket
from ticket_agent.tickets.outbox.enqueue import alert_channels, queue_alert, queue_notice
from ticket_agent.tickets.sla import Sla, load_sla

# The most tickets that one transaction changes.
PASS_SIZE = 500
DIGEST_INTERVAL = timedelta(minutes=5)
TICKETS_PER_DIGEST = 10
_SET_DEADLINES = text("""
    UPDATE tickets SET due_at = moved.due_at
    FROM unnest(CAST(:ids AS uuid[]), CAST(:deadlines AS timestamptz[])) AS moved (id, due_at)
    WHERE tickets.id = moved.id
""")


def enforce_deadlines(database: Database, settings: Settings) -> None:
    with database.exclusively("deadlines", wait=False) as held:
        if held:
            while _move_more_deadlines(database):
                pass
            with database.transaction() as session:
                sla = load_sla(session)
                # Wait until all deadlines are moved, or a ticket could be late by a deadline that no longer holds.
                if sla.moved_up_to is None:
                    _escalate_overdue(session, sla)
                _tell_waiting_customers(session, sla, settings)
                if not installation(session).shadow:
                    _queue_digest(session, settings)


def set_sla(session: Session, actor: Actor, sla: Sla) -> None:
    """Saves the SLA. New hours or targets move the first deadlines at once, and `enforce_deadlines` the rest."""
    actor.require("admin")
    before = load_sla(session)
    moved_up_to = before.moved_up_to
    if (before.hours, before.targets) != (sla.hours, sla.targets):
        moved_up_to = _move_deadlines(session, sla, after=0)
    installation(session).sla = sla.model_dump(mode="json") | {"moved_up_to": moved_up_to}
    audit.record(session, "deadlines_set", actor=actor.name)


def _move_more_deadlines(database: Database) -> bool:
    with database.transaction() as session:
        stored = installation(session).sla
        sla = Sla.model_validate(stored)
        if sla.moved_up_to is None:
            return False
        further = stored | {"moved_up_to": _move_deadlines(session, sla, after=sla.moved_up_to)}
        noted = update(Installation).filter_by(sla=stored).values(sla=further)
        if session.scalar(noted.returning(Installation.id)) is None:
            # An admin saved meanwhile, and these deadlines may be out of date already.
            session.rollback()
        return True


def _move_deadlines(session: Session, sla: Sla, *, after: int) -> int | None:
    """Recalculates one batch of deadlines, after this ticket number. Returns where the next batch starts, if any."""
    open_to_change = IN_REVIEW & ~Ticket.escalated
    following = select(Ticket.number).where(open_to_change, Ticket.number > after).order_by(Ticket.number)
    numbers = session.scalars(following.limit(PASS_SIZE)).all()
    tickets = select(Ticket.id, Ticket.waiting_since, Ticket.priority).where(open_to_change, Ticket.number.in_(numbers))
    if rows := session.execute(tickets.order_by(Ticket.id).with_for_update(key_share=True)).all():
        deadlines = [sla.deadline(row.waiting_since, row.priority) for row in rows]
        session.execute(_SET_DEADLINES, {"ids": [row.id for row in rows], "deadlines": deadlines})
    return numbers[-1] if len(numbers) == PASS_SIZE else None


def _escalate_overdue(session: Session, sla: Sla) -> None:
    assignee = session.get(User, sla.escalate_to) if sla.escalate_to else None
    assignee = assignee if assignee and assignee.can_review else None
    for ticket in _lock_in_review(session, Ticket.due_at <= func.now(), ~Ticket.escalated):
        ticket.escalated, ticket.priority, ticket.snoozed_until, ticket.unannounced = True, "urgent", None, "overdue"
        ticket.was_late = True
        if assignee:
            ticket.assignee_id = assignee.id
        audit.record(session, "escalated", ticket_id=ticket.id, to=assignee.email if assignee else None)


def _tell_waiting_customers(session: Session, sla: Sla, settings: Settings) -> None:
    row = installation(session)
    if (notice := sla.notice) is None or row.auto_send_stopped:
        return
    waited = Ticket.waiting_since.between(notice.since, func.now() - timedelta(minutes=notice.after_minutes))
    # No notice goes where staff have taken over, or to a sender who may be a machine or forged.
    under_caution = exists().where(Message.ticket_id == Ticket.id, Message.caution.is_not(None))
    for ticket in _lock_in_review(session, waited, ~or_(Ticket.told_to_wait, Ticket.taken_over, under_caution)):
        # Set this in shadow mode too, so that going live does not notify everyone who waited meanwhile.
        ticket.told_to_wait = True
        if not row.shadow:
            queue_notice(session, ticket, notice.text, settings)


def _lock_in_review(session: Session, *conditions: ColumnElement[bool]) -> list[Ticket]:
    query = (
        select(Ticket).where(IN_REVIEW, *conditions).limit(PASS_SIZE).with_for_update(key_share=True, skip_locked=True)
    )
    return list(session.scalars(query))


def _queue_digest(session: Session, settings: Settings) -> None:
    """Alerts staff to new and overdue reviews. The alert names tickets by number and quotes no customer."""
    recent = exists().where(OutboxItem.kind == "alert", OutboxItem.created_at > func.now() - DIGEST_INTERVAL)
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
            for ticket in tickets[:TICKETS_PER_DIGEST]
        ],
    }
