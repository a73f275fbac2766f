"""Every change of a ticket's status. The caller holds the ticket's row lock.

queued ─► review ─► queued ─► sending ─► answered
   │                   └────► closed
   └────► sending ─► queued (when the reply may not or cannot leave)

A customer's message, or a reply by staff, leads from any status to `queued`.
"""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from uuid import UUID

from sqlalchemy import ColumnElement, func, select, true, update
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.autonomy.verdicts import void_review
from ticket_agent.desk.commitments import Commitments
from ticket_agent.errors import Conflict, NotFound
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.replay.models import Fork
from ticket_agent.runs.models import Run
from ticket_agent.runs.orders import Decision, Hold
from ticket_agent.storage.leases import after
from ticket_agent.tickets.models import Ticket

# A message that lands on a waiting run is part of a burst: give the customer a moment to finish.
BURST_PAUSE = 1.0
ANSWERS = OutboxItem.kind.in_(("reply", "action"))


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
    was_waiting = void_pending(session, ticket, "The customer wrote again")
    # A reply that is still being tried answers the earlier messages. The assistant would answer them a second time.
    being_tried = select(OutboxItem.id).filter_by(ticket_id=ticket.id, state="pending").where(ANSWERS)
    ticket.needs_person |= session.scalar(being_tried.limit(1)) is not None
    ticket.was_reopened |= ticket.status == "answered"
    void_review(session, ticket)
    _start_waiting(ticket)
    _queue(ticket, _lock_run(session, ticket), delay=BURST_PAUSE if was_waiting else 0)
    ticket.asked_revision = ticket.revision


def void_pending(session: Session, ticket: Ticket, reason: str) -> bool:
    """Voids a waiting decision, and replies and actions not yet attempted. Returns whether a run was waiting."""
    waiting = session.get(Run, ticket.id)
    if waiting and waiting.decision and waiting.decision.get("answered_elsewhere"):
        ticket.settled_revision = waiting.revision
    elif waiting and waiting.decision:
        draft = waiting.decision["draft"]
        audit.record(
            session, "decision_voided", ticket_id=ticket.id, reason=reason, text=draft["text"] if draft else None
        )
        ticket.needs_person = True
    _void_unattempted(session, [ticket], true(), reason)
    if ticket.needs_person:
        _set_corrections_aside(session, ticket)
    return waiting is not None


def staff_decided(session: Session, decisions: Mapping[Ticket, Decision]) -> None:
    _void_unattempted(session, decisions, OutboxItem.actor.is_(None), "Staff answered first")
    runs = _lock_runs(session, decisions)
    for ticket, decision in decisions.items():
        ticket.seen_by_staff = True
        _queue(ticket, runs[ticket.id], decision=decision)


def start_over(session: Session, ticket: Ticket) -> None:
    _queue(ticket, _lock_run(session, ticket))


def return_to_review(session: Session, ticket: Ticket, hold: Hold) -> None:
    """By way of a run, so that the thread pauses too."""
    ticket.needs_person = True
    _start_waiting(ticket)
    _queue(ticket, _lock_run(session, ticket), hold=hold)


def enter_review(session: Session, ticket: Ticket, reason: str, commitments: Commitments) -> None:
    ticket.seen_by_staff = True
    if not ticket.needs_person:
        ticket.unannounced = "new"
    if ticket.escalated:
        ticket.priority = "urgent"
    else:
        ticket.due_at = commitments.deadline(ticket.waiting_since, ticket.priority)
    ticket.status, ticket.review_reason, ticket.needs_person = "review", reason, True
    ticket.revision += 1
    audit.record(session, "review", ticket_id=ticket.id, reason=reason)


def start_sending(session: Session, ticket: Ticket, *, automatic: bool) -> None:
    ticket.status = "sending"
    if automatic:
        ticket.revision += 1
        audit.record(session, "auto_approved", ticket_id=ticket.id, category=ticket.category)


def reply_delivered(ticket: Ticket, revision: int, *, more_to_send: bool) -> None:
    ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
    ticket.settled_revision = max(ticket.settled_revision, revision)
    if ticket.status == "sending" and not more_to_send:
        ticket.status, ticket.needs_person = "answered", False


def close(ticket: Ticket, *, answered: bool = False) -> None:
    ticket.status = "answered" if answered else "closed"
    ticket.settled_revision, ticket.needs_person = ticket.revision, False


def reopen_unanswered(session: Session, ticket: Ticket) -> None:
    """Counts as unanswered whatever no delivered reply answers."""
    answered = select(func.max(OutboxItem.revision)).filter_by(ticket_id=ticket.id, kind="reply", state="delivered")
    ticket.settled_revision = session.scalar(answered) or 0


def _set_corrections_aside(session: Session, ticket: Ticket) -> None:
    """A recall's correction that loses its place in review is still owed, and can be adopted again."""
    unsent = select(Fork).filter_by(ticket_id=ticket.id, correction="in_review")
    for fork in session.scalars(unsent.where(Fork.ticket_revision >= ticket.settled_revision)).all():
        fork.adopted, fork.correction = False, "ticket_open"
        audit.record(session, "correction_waits", ticket_id=ticket.id, text=fork.draft["text"] if fork.draft else None)


def _start_waiting(ticket: Ticket) -> None:
    if ticket.status in ("answered", "closed"):
        ticket.waiting_since, ticket.escalated = datetime.now(UTC), False


def _lock_runs(session: Session, tickets: Collection[Ticket]) -> dict[UUID, Run]:
    """Each ticket's, new if it has none, and due now."""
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
    ticket: Ticket, run: Run, *, decision: Decision | None = None, hold: Hold | None = None, delay: float = 0
) -> None:
    ticket.status, ticket.review_reason, ticket.draft, ticket.matches = "queued", None, None, None
    ticket.snoozed_until, ticket.failure, ticket.background = None, None, None
    ticket.revision += 1
    run.revision, run.decision, run.hold = ticket.revision, decision, hold
    # Redrafts in bulk are a backlog like any other.
    run.lane = "decisions" if hold or (decision and not decision.get("as_before")) else "messages"
    run.lease, run.attempts, run.last_error, run.progress = None, 0, None, None
    if delay:
        run.due_at = after(delay)


def _void_unattempted(session: Session, tickets: Collection[Ticket], which: ColumnElement[bool], reason: str) -> None:
    by_id: dict[UUID | None, Ticket] = {ticket.id: ticket for ticket in tickets}
    voided = session.scalars(
        update(OutboxItem)
        .filter_by(state="pending", attempts=0)
        .where(OutboxItem.ticket_id.in_(by_id), which, ANSWERS)
        .values(state="void", last_error=reason)
        .returning(OutboxItem)
    )
    for item in voided.all():
        audit.record(session, f"{item.kind}_voided", ticket_id=item.ticket_id, reason=reason, text=item.text)
        by_id[item.ticket_id].needs_person |= item.actor is not None
