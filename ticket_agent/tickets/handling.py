"""What staff do to a ticket short of answering it."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.access.users import reviewer
from ticket_agent.autonomy.verdicts import take_back
from ticket_agent.desk.rules import lift_block
from ticket_agent.errors import Conflict, InvalidInput
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.models import Run
from ticket_agent.runs.orders import Hold, with_action
from ticket_agent.text.clean import typed
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Message, Ticket
from ticket_agent.tickets.search import index_texts
from ticket_agent.triage.models import Example

LONGEST_SNOOZE = timedelta(days=365)


def assign(session: Session, actor: Actor, ticket_id: UUID, user_id: int | None) -> None:
    ticket = _lock(session, actor, ticket_id)
    user = reviewer(session, user_id) if user_id else None
    ticket.assignee_id = user.id if user else None
    audit.record(session, "assigned", actor=actor.name, ticket_id=ticket.id, to=user.email if user else None)


def snooze(session: Session, actor: Actor, ticket_id: UUID, until: datetime | None) -> None:
    """Hides a ticket from the queue. It comes back early if the customer writes, or if its deadline passes."""
    ticket = _lock(session, actor, ticket_id)
    if ticket.status != "review":
        raise Conflict(f"Only a ticket in review can be snoozed, and this one is {ticket.status}.")
    if until and not timedelta() < until - datetime.now(UTC) <= LONGEST_SNOOZE:
        raise InvalidInput("Choose a time within the next year.")
    ticket.snoozed_until = until
    audit.record(session, "snoozed" if until else "unsnoozed", actor=actor.name, ticket_id=ticket.id)


def add_note(session: Session, actor: Actor, ticket_id: UUID, text: str) -> None:
    ticket, text = _lock(session, actor, ticket_id), typed(text, "The note", 50_000)
    note = Message(
        ticket_id=ticket.id, revision=ticket.revision, author="staff", actor=actor.name, kind="note", text=text
    )
    session.add(note)
    index_texts(session, [(ticket.id, text)])


def take_over(session: Session, actor: Actor, ticket_id: UUID, taken: bool) -> None:
    """While taken over, nothing is drafted unasked, and the outbox refuses automatic replies already on their way."""
    ticket = _lock(session, actor, ticket_id)
    ticket.taken_over = taken
    if taken and actor.user_id:
        ticket.assignee_id = actor.user_id
    audit.record(session, "taken_over" if taken else "handed_back", actor=actor.name, ticket_id=ticket.id)


def undo(session: Session, actor: Actor, ticket_id: UUID, revision: int) -> None:
    """Takes back the approval or closing that led to `revision`, if nothing has left."""
    ticket = _lock(session, actor, ticket_id)
    run = session.get(Run, ticket.id)
    item = session.scalar(select(OutboxItem).filter_by(ticket_id=ticket.id, kind="reply", revision=revision))
    if item and item.attempts:
        raise Conflict("Too late: the reply has left.")
    action = session.scalar(select(OutboxItem).filter_by(ticket_id=ticket.id, kind="action", revision=revision))
    if action and action.attempts:
        raise Conflict("Too late: the action has started.")
    if ticket.asked_revision > revision:
        raise Conflict("The customer wrote again, so nothing was sent. The ticket is back in the queue.")
    if ticket.revision != revision:
        raise Conflict("The ticket has moved on, so there is nothing to undo.")
    if run and run.decision:
        draft = run.decision["draft"]
    elif item and item.state == "pending":
        item.state, item.last_error, draft = "void", "Undone", item.draft
        if action and draft:
            action.state, action.last_error, draft = "void", "Undone", with_action(draft, action.payload["call"])
    elif ticket.status == "closed":
        draft = None
    else:
        raise Conflict("There is nothing to undo.")
    if ticket.status == "closed":
        transitions.reopen_unanswered(session, ticket)
        _take_as_written_by_a_person(session, ticket)
    take_back(session, ticket)
    verb = "reopened" if draft is None else "undone"
    audit.record(session, verb, actor=actor.name, ticket_id=ticket.id)
    if ticket.spam:
        ticket.spam = False
        session.execute(delete(Example).filter_by(ticket_id=ticket.id, category=None))
        lift_block(session, actor, ticket.id)
    hold = Hold(reason="Reopened" if draft is None else "Sending was undone", draft=draft, keep_draft=draft is None)
    transitions.return_to_review(session, ticket, hold)


def _lock(session: Session, actor: Actor, ticket_id: UUID) -> Ticket:
    actor.require("reviewer")
    ticket = transitions.lock_ticket(session, ticket_id)
    transitions.refuse_tests(ticket)
    return ticket


def _take_as_written_by_a_person(session: Session, ticket: Ticket) -> None:
    """Reopening a ticket that holds nothing but automatic mail says that the mail was misjudged."""
    messages = session.scalars(select(Message).filter_by(ticket_id=ticket.id, author="customer")).all()
    if all(message.kind != "message" for message in messages):
        for message in messages:
            message.kind = "message"
