"""Running many tickets in review again at once, after an outage or a recall."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.reasons import Why
from ticket_agent.knowledge.articles import article_states
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.outbox import TO_REPLY_URL, OutboxItem
from ticket_agent.storage.models.statuses import TicketMove
from ticket_agent.storage.models.tickets import IN_REVIEW, Ticket
from ticket_agent.storage.types import new_decision
from ticket_agent.tickets import decisions, transitions
from ticket_agent.tickets.actions.approval import with_pending_action
from ticket_agent.tickets.attachments import waiting_attachments
from ticket_agent.tickets.outbox.claims import why_no_reply
from ticket_agent.tickets.replies import SendOptions, is_staff_work
from ticket_agent.tickets.requester import recipients_of
from ticket_agent.tickets.verdicts import void_reviews

BATCH_SIZE = 20
_LAST_REPLY = select(OutboxItem).filter_by(kind="reply").order_by(OutboxItem.id.desc()).limit(1)


@dataclass
class Rerun:
    redrafted: int = 0
    sent_again: int = 0
    # Left in review as they are, because staff wrote their text or the reply may have arrived.
    kept: int = 0

    def __str__(self) -> str:
        return f"{self.redrafted} redrafted, {self.sent_again} sent again, {self.kept} left for a person."


def rerun_failed(database: Database, actor: Actor) -> Rerun:
    """Sends approved replies that did not arrive again, under their old ids, and redrafts other failed tickets."""
    actor.require("admin")
    rerun = Rerun()
    for session, ticket in _each_in_review(database, Ticket.failure.is_not(None)):
        last = session.scalar(_LAST_REPLY.filter_by(ticket_id=ticket.id))
        last = last if last and last.draft == ticket.draft else None
        # A person must find out whether a reply in doubt arrived, and a new draft would hide that question. In shadow
        # mode, approving a reply again would close the ticket unanswered.
        if (last and (last.in_doubt or installation(session).shadow)) or with_pending_action(session, [ticket]):
            rerun.kept += 1
        elif last and _can_resend(session, ticket, last):
            sending = SendOptions(last.files, is_rerun=True, has_receiver=last.channel in TO_REPLY_URL)
            decisions.decide(session, actor, ticket.id, revision=ticket.revision, action="approve", sending=sending)
            rerun.sent_again += 1
        elif _redraft(session, actor, ticket):
            rerun.redrafted += 1
        else:
            rerun.kept += 1
    retrying = (
        select(OutboxItem.id)
        .where(OutboxItem.state == "pending", OutboxItem.lease.is_(None), OutboxItem.attempts > 0)
        .with_for_update(skip_locked=True)
    )
    hurried = update(OutboxItem).where(OutboxItem.id.in_(retrying)).values(due_at=func.now()).returning(OutboxItem.id)
    with database.transaction() as session:
        rerun.sent_again += len(session.scalars(hurried).all())
        audit.record(session, "rerun", actor=actor.name, redrafted=rerun.redrafted, sent_again=rerun.sent_again)
    return rerun


def redraft_all(database: Database, actor: Actor, which: ColumnElement[bool]) -> None:
    for session, ticket in _each_in_review(database, which):
        _redraft(session, actor, ticket)


def _each_in_review(database: Database, which: ColumnElement[bool]) -> Iterator[tuple[Session, Ticket]]:
    """Locks only a few tickets in each transaction, because intake must wait for a locked ticket."""
    with database.reading() as session:
        ids = session.scalars(select(Ticket.id).where(IN_REVIEW, which)).all()
    for batch in batched(ids, BATCH_SIZE, strict=False):
        with database.transaction() as session:
            for ticket in transitions.lock_tickets(session, Ticket.id.in_(batch) & IN_REVIEW & which):
                yield session, ticket


def _can_resend(session: Session, ticket: Ticket, last: OutboxItem) -> bool:
    """Whether the receiver refused the reply, and its approval, files and recipients all still hold."""
    waiting = {file.id for file in waiting_attachments(session, ticket.id)}
    recipients = last.draft.get("recipients") if last.draft else None
    same_recipients = recipients is None or recipients == recipients_of(ticket)
    if not (Why.UNDELIVERABLE.is_in(last.reason) and same_recipients and set(last.files) <= waiting):
        return False
    articles = article_states(session, [source["article"] for source in last.cited])
    return last.revision >= ticket.asked_revision and not why_no_reply(
        last, ticket, load_policies(session, [ticket.category]), articles
    )


def _redraft(session: Session, actor: Actor, ticket: Ticket) -> bool:
    if ticket.draft and is_staff_work(ticket.draft):
        return False
    void_reviews(session, [ticket])
    audit.record(session, "run_again", actor=actor.name, ticket_id=ticket.id)
    if ticket.confidence is None:
        transitions.start_over(session, ticket)
    else:
        decision = new_decision(actor.name, ticket.revision + 1, "redraft")
        decision["as_before"] = True
        transitions.staff_decided(session, TicketMove.DECIDE, {ticket: decision})
    return True
