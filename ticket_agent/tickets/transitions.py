"""Each change of a ticket's status, with what must change along with it.

`TicketMove` lists the allowed moves. Callers lock the ticket first, with one of the `lock_` functions here.
"""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage import audit
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import OPEN, TicketMove
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Decision, Hold, new_decision
from ticket_agent.tickets.outbox.cancellation import ANSWERS, lock_pending, stop
from ticket_agent.tickets.sla import Sla
from ticket_agent.tickets.verdicts import void_reviews

# Seconds that a waiting run is put off when another message arrives, since the customer may still be writing.
BURST_PAUSE = 1.0
type ExternalOutcome = Literal["answered_elsewhere", "closed_elsewhere", "arrived_late"]


def lock_tickets(session: Session, where: ColumnElement[bool]) -> list[Ticket]:
    """Locks in the order of ids, so that batches cannot deadlock. Lock a ticket before any of its other rows."""
    # FOR NO KEY UPDATE lets others insert rows that refer to the ticket. A ticket that was loaded is refreshed.
    locked = select(Ticket).where(where).order_by(Ticket.id).with_for_update(key_share=True)
    return list(session.scalars(locked, execution_options={"populate_existing": True}))


def lock_by_id(session: Session, ids: Collection[UUID]) -> dict[UUID, Ticket]:
    return {ticket.id: ticket for ticket in lock_tickets(session, Ticket.id.in_(ids))}


def lock_ticket(session: Session, ticket_id: UUID) -> Ticket:
    if ticket := lock_by_id(session, [ticket_id]).get(ticket_id):
        return ticket
    raise NotFound("There is no such ticket.")


def customer_wrote(session: Session, ticket: Ticket) -> None:
    """Voids the draft, the decision and any reply that was not attempted yet, and queues a new run."""
    was_waiting = _void_decision(session, ticket, Why.CUSTOMER_WROTE_AGAIN())
    for item in lock_pending(session, [ticket.id], ANSWERS):
        if not item.attempts:
            stop(session, ticket, item, Why.CUSTOMER_WROTE_AGAIN())
        # A person must take over from a person, or from a reply under way, which the assistant would duplicate.
        ticket.needs_person |= item.actor is not None or item.attempts > 0
    ticket.was_reopened |= ticket.status == "answered"
    void_reviews(session, [ticket])
    _queue(ticket, TicketMove.CUSTOMER_WRITES, _lock_run(session, ticket), delay=BURST_PAUSE if was_waiting else 0)
    ticket.asked_revision = ticket.revision


def void_answers(session: Session, ticket: Ticket, reason: Reason) -> None:
    """Stops the pending decision, replies and actions. An action that may have started is left to finish."""
    _void_decision(session, ticket, reason)
    for item in lock_pending(session, [ticket.id], ANSWERS):
        if item.kind == "reply" or not item.may_have_left:
            stop(session, ticket, item, reason)
            ticket.needs_person |= item.actor is not None


def staff_decided(session: Session, move: TicketMove, decisions: Mapping[Ticket, Decision]) -> None:
    """Stops any automatic reply that has not left, and queues a run for each decision."""
    by_id: dict[UUID | None, Ticket] = {ticket.id: ticket for ticket in decisions}
    automatic = ANSWERS & OutboxItem.actor.is_(None) & ~OutboxItem.may_have_left
    for item in lock_pending(session, [ticket.id for ticket in decisions], automatic):
        stop(session, by_id[item.ticket_id], item, Why.STAFF_ANSWERED_FIRST())
    runs = _lock_runs(session, decisions)
    for ticket, decision in decisions.items():
        _queue(ticket, move, runs[ticket.id], decision=decision)
        ticket.seen_by_staff = True


def settle_externally(session: Session, ticket: Ticket, actor: str, *how: ExternalOutcome) -> None:
    """Queues a run that ends the turn and sends nothing, because the turn was settled outside the review."""
    decision = new_decision(actor, ticket.revision + 1, "close")
    for flag in how:
        decision[flag] = True
    staff_decided(session, TicketMove.SETTLE_ELSEWHERE, {ticket: decision})


def note_dropped(session: Session, ticket: Ticket, decision: Decision, reason: Reason) -> None:
    """Logs a decision that will not be carried out, with its reply, and tells the reviewer who made it."""
    audit.record(session, "decision_voided", ticket_id=ticket.id, reason=reason, reply=decision["draft"])
    ticket.needs_person = True
    if decision["draft"] and not decision.get("in_shadow"):
        ticket.unsent = {"actor": decision["actor"], "reason": reason, "held_back": not Why.RESTORED.is_in(reason)}


def start_over(session: Session, ticket: Ticket) -> None:
    _queue(ticket, TicketMove.START_OVER, _lock_run(session, ticket))


def return_to_review(session: Session, ticket: Ticket, hold: Hold) -> None:
    """Goes through a run, so that the ticket's LangGraph thread pauses for review too."""
    ticket.needs_person = True
    _queue(ticket, TicketMove.RETURN_TO_REVIEW, _lock_run(session, ticket), hold=hold)


def amend(ticket: Ticket, move: TicketMove = TicketMove.AMEND) -> None:
    """Raises the revision for a change that needs no run, but that staff must see before they act."""
    ticket.move(move)
    ticket.revision += 1


def enter_review(session: Session, ticket: Ticket, reason: Reason, sla: Sla) -> None:
    ticket.move(TicketMove.ENTER_REVIEW)
    ticket.seen_by_staff = True
    if not ticket.needs_person:
        ticket.unannounced = "new"
    if ticket.escalated:
        ticket.priority = "urgent"
    else:
        ticket.due_at = sla.deadline(ticket.waiting_since, ticket.priority)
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
    """Makes every message since the last delivered reply count as unanswered again."""
    answered = select(func.max(OutboxItem.revision)).filter_by(ticket_id=ticket.id, kind="reply", state="delivered")
    ticket.settled_revision = session.scalar(answered) or 0


def _void_decision(session: Session, ticket: Ticket, reason: Reason) -> bool:
    """Drops a decision that no worker has carried out yet. Returns whether any run was waiting."""
    run = session.get(Run, ticket.id)
    if run is None or (decision := run.decision) is None:
        return run is not None
    if run.is_answered_elsewhere or decision.get("closed_elsewhere"):
        # Staff have already answered or closed in another program, so the earlier messages stay settled.
        ticket.settled_revision = run.revision
    else:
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
    # A bulk redraft (`as_before`) goes to the ordinary queue, so that it does not delay reviewers.
    run.queue = "decisions" if hold or (decision and not decision.get("as_before")) else "tickets"
    run.lease, run.attempts, run.last_error, run.progress = None, 0, None, None
    if delay:
        run.due_at = seconds_from_now(delay)
