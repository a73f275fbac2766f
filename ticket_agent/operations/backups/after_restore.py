"""The original went on after its backup was made, so whatever was open in it may have been answered since."""

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import Installation, announce_change
from ticket_agent.storage.models.accounts import SignIn, SignInLink
from ticket_agent.storage.models.outbox import TO_REPLY_URL, OutboxItem
from ticket_agent.storage.models.runs import Run, WorkerPresence
from ticket_agent.storage.models.tickets import IS_OPEN, Ticket
from ticket_agent.storage.values.decisions import Hold
from ticket_agent.tickets import transitions
from ticket_agent.tickets.outbox.enqueue import queue_action
from ticket_agent.tickets.outbox.restore_hold import mark_unanswered
from ticket_agent.tickets.outbox.undelivered import abandon, in_doubt

# Their receivers drop a reply whose id they have seen, and a reply's id follows from its ticket and its text.
DROP_REPEATS = (*TO_REPLY_URL, "demo", "polling")
CAUSE = "it was on its way when the backup was made"


def hold_back(database: Database) -> None:
    with database.transaction() as session:
        session.execute(update(Installation).values(held=True, restored_at=func.now(), backed_up_at=func.now()))
        for table in (SignIn, SignInLink, WorkerPresence):
            session.execute(delete(table))
        session.execute(update(Ticket).where(IS_OPEN).values(told_to_wait=True, unannounced=None))
        mark_unanswered(session, Why.RESTORED())
        _return_decisions(session)
        _doubt_the_outbox(session)
        audit.record(session, "restored", actor=COMMAND_LINE.name)
        announce_change(session)


def _return_decisions(session: Session) -> None:
    approved = select(Run, Ticket).join(Ticket).where(Run.decision["action"].as_string() == "approve")
    for run, ticket in session.execute(approved).all():
        if (decision := run.decision) and ("approved_call" in decision or ticket.channel not in DROP_REPEATS):
            if "approved_call" in decision:
                queue_action(session, ticket, decision["approved_call"], decision["actor"])
            transitions.note_dropped(session, ticket, decision, Why.RESTORED())
            transitions.return_to_review(session, ticket, Hold(reason=Why.RESTORED(), draft=decision["draft"]))


def _doubt_the_outbox(session: Session) -> None:
    """Actions first, since each takes its reply with it."""
    pending = select(OutboxItem).filter_by(state="pending").order_by(OutboxItem.kind != "action", OutboxItem.id)
    for item in session.scalars(pending).all():
        if item.state != "pending":
            continue
        ticket = session.get(Ticket, item.ticket_id) if item.ticket_id else None
        # As if it had been tried, so that no later message voids what may have arrived.
        item.attempts, item.lease, item.may_have_left = max(item.attempts, 1), None, True
        if item.channel not in DROP_REPEATS:
            item.in_doubt = True
            abandon(session, ticket, item, in_doubt(item, CAUSE))
