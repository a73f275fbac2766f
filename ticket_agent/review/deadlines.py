"""Acting on the passing of time. Nothing here ever approves a reply."""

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

# Tickets a transaction. The rest wait for the next.
PASS_SIZE = 500
_SET_DEADLINES = text("""
    UPDATE tickets SET due_at = moved.due_at
    FROM unnest(CAST(:ids AS uuid[]), CAST(:deadlines AS timestamptz[])) AS moved (id, due_at)
    WHERE tickets.id = moved.id
""")


def set_sla(session: Session, actor: Actor, commitments: Sla) -> None:
    """New hours or targets move the deadlines of one pass at once, and `keep_time` moves the rest."""
    actor.require("admin")
    before = load_sla(session)
    moved_up_to = before.moved_up_to
    if (before.hours, before.targets) != (commitments.hours, commitments.targets):
        moved_up_to = _move_deadlines(session, commitments, after=0)
    installation(session).sla = commitments.model_dump(mode="json") | {"moved_up_to": moved_up_to}
    audit.record(session, "deadlines_set", actor=actor.name)


def enforce_deadlines(database: Database, settings: Settings) -> None:
    with database.exclusively("deadlines", wait=False) as held:
        if held:
            while _move_more_deadlines(database):
                pass
            with database.transaction() as session:
                commitments = load_sla(session)
                # Or a ticket would be late by a deadline that no longer holds.
                if commitments.moved_up_to is None:
                    _escalate_overdue(session, commitments)
                _tell_waiting_customers(session, commitments, settings)
                if not installation(session).shadow:
                    queue_digest(session, settings)


def _move_more_deadlines(database: Database) -> bool:
    with database.transaction() as session:
        stored = installation(session).sla
        commitments = Sla.model_validate(stored)
        if commitments.moved_up_to is None:
            return False
        further = stored | {"moved_up_to": _move_deadlines(session, commitments, after=commitments.moved_up_to)}
        noted = update(Installation).filter_by(sla=stored).values(sla=further)
        if session.scalar(noted.returning(Installation.id)) is None:
            # An admin saved meanwhile, and these deadlines may be out of date already.
            session.rollback()
        return True


def _move_deadlines(session: Session, commitments: Sla, *, after: int) -> int | None:
    """One pass over the tickets past that number. Returns where the next starts, if one is needed."""
    open_to_change = IN_REVIEW & ~Ticket.escalated
    following = select(Ticket.number).where(open_to_change, Ticket.number > after).order_by(Ticket.number)
    numbers = session.scalars(following.limit(PASS_SIZE)).all()
    tickets = select(Ticket.id, Ticket.waiting_since, Ticket.priority).where(open_to_change, Ticket.number.in_(numbers))
    if rows := session.execute(tickets.order_by(Ticket.id).with_for_update(key_share=True)).all():
        deadlines = [commitments.deadline(row.waiting_since, row.priority) for row in rows]
        session.execute(_SET_DEADLINES, {"ids": [row.id for row in rows], "deadlines": deadlines})
    return numbers[-1] if len(numbers) == PASS_SIZE else None


def _escalate_overdue(session: Session, commitments: Sla) -> None:
    lead = session.get(User, commitments.escalate_to) if commitments.escalate_to else None
    lead = lead if lead and lead.can_review else None
    for ticket in _waiting(session, Ticket.due_at <= func.now(), ~Ticket.escalated):
        ticket.escalated, ticket.priority, ticket.snoozed_until, ticket.unannounced = True, "urgent", None, "overdue"
        ticket.was_late = True
        if lead:
            ticket.assignee_id = lead.id
        audit.record(session, "escalated", ticket_id=ticket.id, to=lead.email if lead else None)


def _tell_waiting_customers(session: Session, commitments: Sla, settings: Settings) -> None:
    row = installation(session)
    if (notice := commitments.notice) is None or row.auto_send_stopped:
        return
    waited = Ticket.waiting_since.between(notice.since, func.now() - timedelta(minutes=notice.after_minutes))
    # Not where a person is already in the conversation, nor to a sender who may be a machine or forged.
    under_caution = exists().where(Message.ticket_id == Ticket.id, Message.caution.is_not(None))
    for ticket in _waiting(session, waited, ~or_(Ticket.told_to_wait, Ticket.taken_over, under_caution)):
        # In shadow mode too, so that its end does not write to everyone who has waited meanwhile.
        ticket.told_to_wait = True
        if not row.shadow:
            queue_notice(session, ticket, notice.text, settings)


def _waiting(session: Session, *conditions: ColumnElement[bool]) -> list[Ticket]:
    query = (
        select(Ticket).where(IN_REVIEW, *conditions).limit(PASS_SIZE).with_for_update(key_share=True, skip_locked=True)
    )
    return list(session.scalars(query))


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
