"""Recording what happens outside the console: staff answer or close in another program, or a machine writes."""

from datetime import UTC, datetime
from uuid import uuid4

from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.storage import audit
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Author, Message, MessageKind, Ticket
from ticket_agent.tickets import transitions
from ticket_agent.tickets.incoming import Customer, IncomingMessage, Submission
from ticket_agent.tickets.outbox.cancellation import lock_pending, stop
from ticket_agent.tickets.search import index_texts
from ticket_agent.tickets.verdicts import record_external_verdict, void_reviews


def staff_replied(
    session: Session, ticket: Ticket, actor: str, text: str, *, answers: bool, delivery_key: str | None = None
) -> Message:
    """Records a reply that staff sent from another program, and stops any reply of ours.

    `answers` is false if the customer has written since. Their newer message then stays open, for a person.
    """
    if ticket.can(TicketMove.SETTLE_ELSEWHERE):
        transitions.void_answers(session, ticket, Why.ANSWERED_ELSEWHERE())
        ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
        if answers:
            record_external_verdict(session, ticket, text)
            transitions.settle_externally(session, ticket, actor, "answered_elsewhere")
        else:
            void_reviews(session, [ticket])
            ticket.needs_person = True
            transitions.start_over(session, ticket)
    else:
        for item in lock_pending(session, [ticket.id], OutboxItem.kind == "reply"):
            stop(session, ticket, item, Why.ANSWERED_ELSEWHERE())
        transitions.amend(ticket)
        # The other program may report that a conversation was closed before it reports the closing reply.
        if answers and ticket.can(TicketMove.CLOSE_AS_ANSWERED) and not ticket.spam:
            ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
            transitions.close(ticket, answered=True)
    ticket.seen_by_staff = True
    message = add_without_run(session, ticket, "staff", text)
    message.actor, message.delivery_key = actor, delivery_key
    return message


def staff_closed(session: Session, ticket: Ticket, actor: str) -> None:
    run = session.get(Run, ticket.id)
    # If staff replied before they closed, the ticket counts as answered, even before a worker has recorded that.
    if ticket.can(TicketMove.SETTLE_ELSEWHERE) and not (run and run.is_answered_elsewhere):
        record_external_verdict(session, ticket, None)
        transitions.void_answers(session, ticket, Why.CLOSED_ELSEWHERE())
        audit.record(session, "closed_elsewhere", actor=actor, ticket_id=ticket.id)
        transitions.settle_externally(session, ticket, actor, "closed_elsewhere")


def create_closed_ticket(session: Session, first: IncomingMessage, channel: str, at: datetime | None = None) -> Ticket:
    """Creates a ticket for a message that is kept but not answered. A customer's next message reopens it."""
    ticket = Ticket(**Submission(first, channel, route={}).ticket_row(uuid4()), status="closed", settled_revision=1)
    if at:
        ticket.created_at = at
    session.add(ticket)
    session.flush()
    index_texts(session, [(ticket.id, first.searchable_text)])
    return ticket


def add_without_run(
    session: Session,
    ticket: Ticket,
    author: Author,
    text: str,
    *,
    kind: MessageKind = "message",
    at: datetime | None = None,
    writer: Customer | None = None,
) -> Message:
    """Adds a message and leaves the status and the revision alone, so that a waiting draft stays valid."""
    message = Message(ticket_id=ticket.id, revision=ticket.settled_revision, author=author, kind=kind, text=text)
    if writer:
        message.writer, message.writer_key = writer.stored, writer.key
    if at:
        message.created_at = at
    session.add(message)
    index_texts(session, [(ticket.id, text)])
    return message
