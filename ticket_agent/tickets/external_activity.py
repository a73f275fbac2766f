"""What happens to a conversation outside the console: staff answer in another program, or a machine writes."""

from datetime import UTC, datetime
from uuid import uuid4

from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.storage import audit
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import Author, Channel, Message, MessageKind, Ticket
from ticket_agent.storage.types.decisions import new_decision
from ticket_agent.tickets import transitions
from ticket_agent.tickets.incoming import Customer, IncomingMessage, Submission
from ticket_agent.tickets.intake import new_ticket, searchable
from ticket_agent.tickets.outbox.cancellation import lock_pending, stop
from ticket_agent.tickets.search import index_texts
from ticket_agent.tickets.verdicts import record_external_verdict, void_review


def staff_replied(
    session: Session, ticket: Ticket, actor: str, text: str, *, answers: bool, delivery_key: str | None = None
) -> Message:
    """Voids whatever we were about to say. If the customer has written since, their newer message is still open."""
    if ticket.can(TicketMove.SETTLE_ELSEWHERE):
        transitions.void_answers(session, ticket, Why.ANSWERED_ELSEWHERE())
        ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
        if answers:
            record_external_verdict(session, ticket, text)
            decision = new_decision(actor, ticket.revision + 1, "close")
            decision["answered_elsewhere"] = True
            transitions.staff_decided(session, TicketMove.SETTLE_ELSEWHERE, {ticket: decision})
        else:
            void_review(session, ticket)
            ticket.needs_person = True
            transitions.start_over(session, ticket)
    else:
        for item in lock_pending(session, [ticket.id], OutboxItem.kind == "reply"):
            stop(session, ticket, item, Why.ANSWERED_ELSEWHERE())
        transitions.amend(ticket)
        # Another program may report its closing before the reply that went with it.
        if answers and ticket.can(TicketMove.CLOSE_AS_ANSWERED) and not ticket.spam:
            ticket.first_reply_at = ticket.first_reply_at or datetime.now(UTC)
            transitions.close(ticket, answered=True)
    ticket.seen_by_staff = True
    message = add_without_run(session, ticket, "staff", text)
    message.actor, message.delivery_key = actor, delivery_key
    return message


def staff_closed(session: Session, ticket: Ticket, actor: str) -> None:
    run = session.get(Run, ticket.id)
    # Closing after their own reply leaves the ticket answered, also if no worker has recorded that reply yet.
    if ticket.can(TicketMove.SETTLE_ELSEWHERE) and not (run and run.is_answered_elsewhere):
        record_external_verdict(session, ticket, None)
        transitions.void_answers(session, ticket, Why.CLOSED_ELSEWHERE())
        audit.record(session, "closed_elsewhere", actor=actor, ticket_id=ticket.id)
        decision = new_decision(actor, ticket.revision + 1, "close")
        decision["closed_elsewhere"] = True
        transitions.staff_decided(session, TicketMove.SETTLE_ELSEWHERE, {ticket: decision})


def create_closed_ticket(
    session: Session, first: IncomingMessage, channel: Channel, at: datetime | None = None
) -> Ticket:
    """A ticket for something that is kept but not answered. A customer's message on it opens it as usual."""
    ticket = Ticket(**new_ticket(uuid4(), Submission(first, channel, route={})), status="closed", settled_revision=1)
    if at:
        ticket.created_at = at
    session.add(ticket)
    session.flush()
    index_texts(session, [(ticket.id, searchable(first))])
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
    """Changes neither the status nor the revision, so a waiting draft stays valid."""
    message = Message(ticket_id=ticket.id, revision=ticket.settled_revision, author=author, kind=kind, text=text)
    if writer:
        message.writer, message.writer_key = writer.stored, writer.key
    if at:
        message.created_at = at
    session.add(message)
    index_texts(session, [(ticket.id, text)])
    return message
