"""Acting on the passing of time. Nothing here ever approves a reply."""

from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.models import User
from ticket_agent.access.roles import Actor
from ticket_agent.desk.alerts import queue_digest
from ticket_agent.desk.commitments import Commitments, load_commitments
from ticket_agent.outbox.queueing import queue_notice
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import IN_REVIEW, Message, Ticket

# Tickets a pass. The rest wait a few seconds for the next.
PASS_SIZE = 500


def set_commitments(session: Session, actor: Actor, commitments: Commitments) -> None:
    actor.require("admin")
    before = load_commitments(session)
    if (before.hours, before.targets) != (commitments.hours, commitments.targets):
        for ticket in transitions.lock_tickets(session, IN_REVIEW & ~Ticket.escalated):
            ticket.due_at = commitments.deadline(ticket.waiting_since, ticket.priority)
    installation(session).commitments = commitments.model_dump(mode="json")
    audit.record(session, "deadlines_set", actor=actor.name)


def keep_time(database: Database, settings: Settings) -> None:
    with database.exclusively("deadlines", wait=False) as held:
        if held:
            with database.transaction() as session:
                commitments = load_commitments(session)
                _escalate_overdue(session, commitments)
                _tell_waiting_customers(session, commitments)
                if not installation(session).shadow:
                    queue_digest(session, settings)


def _escalate_overdue(session: Session, commitments: Commitments) -> None:
    lead = session.get(User, commitments.escalate_to) if commitments.escalate_to else None
    lead = lead if lead and lead.can_review else None
    for ticket in _waiting(session, Ticket.due_at <= func.now(), ~Ticket.escalated):
        ticket.escalated, ticket.priority, ticket.snoozed_until, ticket.unannounced = True, "urgent", None, "overdue"
        ticket.was_late = True
        if lead:
            ticket.assignee_id = lead.id
        audit.record(session, "escalated", ticket_id=ticket.id, to=lead.email if lead else None)


def _tell_waiting_customers(session: Session, commitments: Commitments) -> None:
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
            queue_notice(session, ticket, notice.text)


def _waiting(session: Session, *conditions: ColumnElement[bool]) -> list[Ticket]:
    query = (
        select(Ticket).where(IN_REVIEW, *conditions).limit(PASS_SIZE).with_for_update(key_share=True, skip_locked=True)
    )
    return list(session.scalars(query))
