"""Taking a decision back, and withdrawing a reply."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.base.reasons import Why, add_reason
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.storage.types import Hold
from ticket_agent.tickets import transitions
from ticket_agent.tickets.effects import Effects, clear_spam, decision_event, take_back
from ticket_agent.tickets.handling import lock_for_staff
from ticket_agent.tickets.outbox.cancellation import ANSWERS, lock_pending, stop
from ticket_agent.tickets.outbox.undelivered import abandon
from ticket_agent.tickets.verdicts import open_review

# A decision that is undone this soon keeps the ticket's deadline. A later undo is a reopening, with a new deadline.
GRACE_PERIOD = timedelta(minutes=5)


def undo(session: Session, actor: Actor, ticket_id: UUID, revision: int) -> None:
    """Reverts the approval or closing that led to `revision`, with its effects, unless something may have left."""
    ticket = lock_for_staff(session, actor, ticket_id)
    pending = lock_pending(session, [ticket.id], ANSWERS, OutboxItem.revision == revision)
    if gone := _may_have_left(session, ticket, revision):
        raise Conflict(f"Too late: {'the reply may have left' if 'reply' in gone else 'the action has started'}.")
    if ticket.asked_revision > revision:
        raise Conflict("The customer wrote again, so the ticket is back in the queue. Open it to see what was sent.")
    if ticket.revision != revision:
        raise Conflict("The ticket has moved on, so there is nothing to undo.")
    run, was_spam = session.get(Run, ticket.id), ticket.spam
    if run and run.decision:
        draft = run.decision["draft"]
    elif any(item.kind == "reply" for item in pending):
        draft = pending[-1].draft
    elif ticket.status == "closed":
        draft, revision = None, ticket.settled_revision
        transitions.reopen_unanswered(session, ticket)
        _unmark_automatic_mail(session, ticket)
    else:
        raise Conflict("There is nothing to undo.")
    reason = (Why.UNDONE if draft else Why.REOPENED)(actor=actor.name)
    for item in pending:
        stop(session, ticket, item, reason, actor=actor.name)
    if not pending:
        audit.record(session, "undone" if draft else "reopened", actor=actor.name, ticket_id=ticket.id, reply=draft)
    event, deadline = decision_event(session, ticket, revision), (ticket.waiting_since, ticket.escalated)
    in_grace_period = event is not None and datetime.now(UTC) - event.created_at < GRACE_PERIOD
    effects = event.detail.get("effects") if event else None
    take_back(session, actor, ticket, _effects_to_clear_verdict(session, ticket) if effects is None else effects)
    # A quick undo keeps a block that the decision did not make. A later reopening says that the sender is no spammer.
    if was_spam and draft is None and (effects is None or not in_grace_period):
        clear_spam(session, actor.name, ticket)
    may_have_arrived = select(OutboxItem.id).filter_by(
        ticket_id=ticket.id, kind="reply", state="failed", may_have_left=True
    )
    if session.scalar(may_have_arrived.where(OutboxItem.revision >= ticket.asked_revision).limit(1)):
        reason = add_reason(reason, Why.MAY_HAVE_ARRIVED())
    hold = Hold(reason=reason, draft=draft, keep_draft=draft is None, undoes=revision)
    transitions.return_to_review(session, ticket, hold)
    if in_grace_period:
        ticket.waiting_since, ticket.escalated = deadline


def withdraw(session: Session, actor: Actor, ticket_id: UUID, revision: int, *, though_left: bool = False) -> Ticket:
    """Stops the reply that was approved at `revision`, even after failed attempts, and returns it to review.

    `though_left` also stops further attempts at a reply that may already have arrived.
    """
    ticket = lock_for_staff(session, actor, ticket_id)
    pending = {one.kind: one for one in lock_pending(session, [ticket.id], ANSWERS, OutboxItem.revision == revision)}
    reply = pending.get("reply")
    run = session.get(Run, ticket.id)
    if reply is None and not (run and run.revision == revision and run.decision and run.decision["draft"]):
        raise Conflict("No reply of that revision is on its way. It has been delivered or stopped already.")
    if reply and reply.may_have_left and not though_left:
        raise Conflict("The reply may have arrived already. You can only stop further attempts.")
    is_undoable = ticket.revision == revision and not _may_have_left(session, ticket, revision)
    if reply is None or "action" in pending or is_undoable:
        undo(session, actor, ticket.id, revision)
    else:
        # Too much has happened to take the whole decision back, so only the reply is stopped.
        abandon(session, ticket, reply, Why.WITHDRAWN(actor=actor.name), actor=actor.name)
    return ticket


def _may_have_left(session: Session, ticket: Ticket, revision: int) -> set[str]:
    """Which of the reply and the action that were approved at this revision may have left."""
    kinds = select(OutboxItem.kind).filter_by(ticket_id=ticket.id, revision=revision, may_have_left=True)
    return set(session.scalars(kinds.where(ANSWERS)))


def _effects_to_clear_verdict(session: Session, ticket: Ticket) -> Effects:
    """For a closing that recorded no effects, such as a rule's. Reverting these makes the draft await a verdict."""
    review = open_review(session, ticket)
    if review is None or review.verdict == "void":
        return Effects()
    return Effects(verdict={"review": review.id, "verdict": "waiting", "answer": None})


def _unmark_automatic_mail(session: Session, ticket: Ticket) -> None:
    """If staff reopen a ticket that holds only automatic mail, that mail was misjudged and a person wrote it."""
    messages = session.scalars(select(Message).filter_by(ticket_id=ticket.id, author="customer")).all()
    if all(message.kind != "message" for message in messages):
        for message in messages:
            message.kind = "message"
