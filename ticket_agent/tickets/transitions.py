"""What goes with each move of a ticket in the table of `moves.py`. The caller holds the ticket's row lock."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from uuid import UUID

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, NotFound
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage import audit
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import OPEN, TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types.decisions import Decision, Hold
from ticket_agent.tickets.outbox.cancellation import ANSWERS, lock_pending, stop
from ticket_agent.tickets.sla import Sla
from ticket_agent.tickets.verdicts import void_review

# A message that lands on a waiting run is part of a burst: give the customer a moment to finish.
BURST_PAUSE = 1.0


def lock_tickets(session: Session, where: ColumnElement[bool]) -> list[Ticket]:
    """Always in the same order, and before a ticket's other rows, so that two batches cannot deadlock."""
    # The weaker lock lets others insert rows that refer to the ticket. A ticket read before the lock is read anew.
    locked = select(Ticket).where(where).order_by(Ticket.id).with_for_update(key_share=True)
    return list(session.scalars(locked, execution_options={"populate_existing": True}))


def lock_by_id(session: Session, ids: Collection[UUID]) -> dict[UUID, Ticket]:
    return {ticket.id: ticket for ticket in lock_tickets(session, Ticket.id.in_(ids))}


def lock_ticket(session: Session, ticket_id: UUID) -> Ticket:
    if ticket := lock_by_id(session, [ticket_id]).get(ticket_id):
        return ticket
    raise NotFound("There is no such ticket.")


def refuse_tests(ticket: Ticket) -> None:
    if ticket.is_test:
        raise Conflict("This is a test from `ticket-agent chat`. Nothing is sent or done for it.")


def customer_wrote(session: Session, ticket: Ticket) -> None:
    was_waiting = _void_decision(session, ticket, Why.CUSTOMER_WROTE_AGAIN())
    for item in lock_pending(session, [ticket.id], ANSWERS):
        if not item.attempts:
            stop(session, ticket, item, Why.CUSTOMER_WROTE_AGAIN())
        # A reply that is still being tried answers the earlier messages, and the assistant would answer them again.
        ticket.needs_person |= item.actor is not None or item.attempts > 0
    ticket.was_reopened |= ticket.status == "answered"
    void_review(session, ticket)
    _queue(ticket, TicketMove.CUSTOMER_WRITES, _lock_run(session, ticket), delay=BURST_PAUSE if was_waiting else 0)
    ticket.asked_revision = ticket.revision


def void_answers(session: Session, ticket: Ticket, reason: Reason) -> None:
    """Stops whatever we were about to say or do. Only an action that may have started goes on to its outcome."""
    _void_decision(session, ticket, reason)
    for item in lock_pending(session, [ticket.id], ANSWERS):
        if item.kind == "reply" or not item.may_have_left:
            stop(session, ticket, item, reason)
            ticket.needs_person |= item.actor is not None


def staff_decided(session: Session, move: TicketMove, decisions: Mapping[Ticket, Decision]) -> None:
    by_id: dict[UUID | None, Ticket] = {ticket.id: ticket for ticket in decisions}
    automatic = ANSWERS & OutboxItem.actor.is_(None) & ~OutboxItem.may_have_left
    for item in lock_pending(session, [ticket.id for ticket in decisions], automatic):
        stop(session, by_id[item.ticket_id], item, Why.STAFF_ANSWERED_FIRST())
    runs = _lock_runs(session, decisions)
    for ticket, decision in decisions.items():
        _queue(ticket, move, runs[ticket.id], decision=decision)
        ticket.seen_by_staff = True


def note_dropped(session: Session, ticket: Ticket, decision: Decision, reason: Reason) -> None:
    """For a decision that will not be carried out. The log keeps its reply, and its sender is told."""
    audit.record(session, "decision_voided", ticket_id=ticket.id, reason=reason, reply=decision["draft"])
    ticket.needs_person = True
    if decision["draft"] and not decision.get("in_shadow"):
        ticket.unsent = {"actor": decision["actor"], "reason": reason, "held_back": not Why.RESTORED.is_in(reason)}


def start_over(session: Session, ticket: Ticket) -> None:
    _queue(ticket, TicketMove.START_OVER, _lock_run(session, ticket))


def return_to_review(session: Session, ticket: Ticket, hold: Hold) -> None:
    """By way of a run, so that the thread pauses too."""
    ticket.needs_person = True
    _queue(ticket, TicketMove.RETURN_TO_REVIEW, _lock_run(session, ticket), hold=hold)


def amend(ticket: Ticket, move: TicketMove = TicketMove.AMEND) -> None:
    """For a change that needs no run, but that staff must have seen before they act."""
    ticket.move(move)
    ticket.revision += 1


def enter_review(session: Session, ticket: Ticket, reason: Reason, commitments: Sla) -> None:
    ticket.move(TicketMove.ENTER_REVIEW)
    ticket.seen_by_staff = True
    if not ticket.needs_person:
        ticket.unannounced = "new"
    if ticket.escalated:
        ticket.priority = "urgent"
    else:
        ticket.due_at = commitments.deadline(ticket.waiting_since, ticket.priority)
    ticket.review_reason, ticket.needs_person = reason, True
    ticket.revision += 1
    audit.record(session, "review", ticket_id=ticket.id, reason=reason)


def start_sending(session: Session, ticket: Ticket, *, automatic: bool) -> None:
    ticket.move(TicketMove.START_SENDING)
    if automatic:
        ticket.revision += 1
        audit.record(session, "auto_approved", ticket_id=ticket.id, category=ticket.category)


def reply_delivered(ticket: Ticket, revision: int, *, more_to_send: bool) -> None:
    ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
    ticket.settled_revision = max(ticket.settled_revision, revision)
    if ticket.can(TicketMove.DELIVER) and not more_to_send:
        ticket.move(TicketMove.DELIVER)
        ticket.needs_person = False


def close(ticket: Ticket, *, answered: bool = False) -> None:
    ticket.move(TicketMove.CLOSE_AS_ANSWERED if answered else TicketMove.CLOSE)
    ticket.settled_revision, ticket.needs_person = ticket.revision, False


def reopen_unanswered(session: Session, ticket: Ticket) -> None:
    """Counts as unanswered whatever no delivered reply answers."""
    answered = select(func.max(OutboxItem.revision)).filter_by(ticket_id=ticket.id, kind="reply", state="delivered")
    ticket.settled_revision = session.scalar(answered) or 0


def _void_decision(session: Session, ticket: Ticket, reason: Reason) -> bool:
    """Drops a decision that no worker has carried out yet. Returns whether any run was waiting."""
    if (run := session.get(Run, ticket.id)) is None:
        return False
    if (decision := run.decision) is None:
        return True
    if run.is_answered_elsewhere or decision.get("closed_elsewhere"):
        # That has happened already, so the messages before it stay settled.
        ticket.settled_revision = run.revision
        return True
    note_dropped(session, ticket, decision, reason)
    return True


def _lock_runs(session: Session, tickets: Collection[Ticket]) -> dict[UUID, Run]:
    """Makes each ticket's run due now, creating the run if the ticket has none."""
    waiting = select(Run).where(Run.ticket_id.in_([ticket.id for ticket in tickets])).with_for_update()
    runs = {run.ticket_id: run for run in session.scalars(waiting, execution_options={"populate_existing": True})}
    for run in runs.values():
        run.due_at = func.now()
    new = {ticket.id: Run(ticket_id=ticket.id) for ticket in tickets if ticket.id not in runs}
    session.add_all(new.values())
    return runs | new


def _lock_run(session: Session, ticket: Ticket) -> Run:
    return _lock_runs(session, [ticket])[ticket.id]


def _queue(
    ticket: Ticket,
    move: TicketMove,
    run: Run,
    *,
    decision: Decision | None = None,
    hold: Hold | None = None,
    delay: float = 0,
) -> None:
    if ticket.status not in OPEN:
        ticket.waiting_since, ticket.escalated = datetime.now(UTC), False
    ticket.move(move)
    ticket.review_reason, ticket.draft, ticket.matches = None, None, None
    ticket.snoozed_until, ticket.failure, ticket.background = None, None, None
    ticket.revision += 1
    run.revision, run.decision, run.hold = ticket.revision, decision, hold
    # Redrafts in bulk are a backlog like any other.
    run.queue = "decisions" if hold or (decision and not decision.get("as_before")) else "tickets"
    run.lease, run.attempts, run.last_error, run.progress = None, 0, None, None
    if delay:
        run.due_at = seconds_from_now(delay)
