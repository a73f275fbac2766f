"""Recording what became of an attempt."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Interval, exists, func, literal, select, update
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.channels.interface import Delivery, Failure
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.runs.orders import Hold, with_action
from ticket_agent.storage.leases import after
from ticket_agent.tickets import transitions
from ticket_agent.tickets.models import Attachment, Message, Ticket
from ticket_agent.tickets.search import index_texts

# Seconds before each further attempt: quick through a restart of the receiver, and about six hours in all.
RETRY_DELAYS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 3600, 3600, 3600, 3600)
# A reviewer waits for an action, and its reply with it.
ACTION_ATTEMPTS = 3
# When a channel works again, what waits for it is spread over this long.
CATCH_UP_SECONDS = 5
NOT_YET = "The reply has not been delivered yet: "


@dataclass(frozen=True)
class Outcome:
    delivery: Delivery
    failure: Failure | None
    remarks: Sequence[str]
    result: str


def record_outcomes(session: Session, outcomes: Sequence[Outcome]) -> None:
    tickets = transitions.lock_by_id(session, [one.delivery.ticket_id for one in outcomes if one.delivery.ticket_id])
    concerned = OutboxItem.ticket_id.in_(tickets) | OutboxItem.id.in_([one.delivery.item_id for one in outcomes])
    pending = {
        item.id: item for item in session.scalars(select(OutboxItem).where(concerned).filter_by(state="pending"))
    }
    for outcome in outcomes:
        if (item := pending.get(outcome.delivery.item_id)) is None:
            if outcome.failure is None and outcome.delivery.kind == "reply":
                _arrived_late(session, tickets, outcome.delivery)
            continue
        ticket = tickets[item.ticket_id] if item.ticket_id else None
        # A success is a fact even if the lease has since passed on; a failure counts only for its holder.
        if outcome.failure is None:
            del pending[item.id]
            if ticket and item.last_error and ticket.failure == NOT_YET + item.last_error:
                ticket.failure = None
            item.state, item.lease, item.last_error, item.in_doubt = "delivered", None, None, False
            for remark in outcome.remarks:
                audit.record(session, "remark", ticket_id=item.ticket_id, words=remark)
            if item.kind == "action":
                item.payload = item.payload | {"result": outcome.result}
                audit.record(session, "action_done", ticket_id=item.ticket_id, words=item.call_in_words)
            elif ticket and item.kind != "handover":
                more = any((other.ticket_id, other.kind) == (ticket.id, "reply") for other in pending.values())
                _reached_customer(session, ticket, item, more_to_send=more)
        elif item.lease == outcome.delivery.lease:
            _failed(session, ticket, item, outcome.failure)


def catch_up(session: Session, channels: Collection[str]) -> None:
    """These work, so what failed while they were down need not sit out a delay of up to an hour."""
    waiting = select(OutboxItem.id).where(
        OutboxItem.channel.in_(channels),
        OutboxItem.state == "pending",
        OutboxItem.due_at > after(CATCH_UP_SECONDS),
        OutboxItem.lease.is_(None),
        OutboxItem.attempts > 0,
        OutboxItem.early_tries > 0,
    )
    soon = func.now() + func.random() * literal(timedelta(seconds=CATCH_UP_SECONDS), Interval)
    session.connection().execute(
        update(OutboxItem)
        .where(OutboxItem.id.in_(waiting.with_for_update(skip_locked=True)))
        .values(due_at=soon, early_tries=OutboxItem.early_tries - 1)
    )


def abandon(session: Session, ticket: Ticket | None, item: OutboxItem, reason: str) -> None:
    """Stops an item for good. A reply's text goes to staff, unless the ticket has moved on."""
    attempted = item.attempts > 0
    item.state, item.lease, item.last_error = "failed" if attempted else "void", None, reason
    kind = f"{item.kind}_{'failed' if attempted else 'voided'}"
    audit.record(session, kind, ticket_id=item.ticket_id, reason=reason, text=item.text)
    if ticket and item.kind == "action":
        _action_stopped(session, ticket, item, reason)
    if ticket is None or item.kind != "reply":
        return
    if ticket.status == "sending" and item.revision >= ticket.asked_revision:
        transitions.return_to_review(session, ticket, Hold(reason=reason, draft=item.draft, failure=attempted))
    elif attempted and (item.actor or ticket.settled_revision < item.revision):
        ticket.failure = reason


def in_doubt(item: OutboxItem, cause: str) -> str:
    return f"The {item.kind} may or may not have {'happened' if item.kind == 'action' else 'arrived'}: {cause}"


def bounced(session: Session, ticket: Ticket, item_id: int | None, words: str) -> None:
    """A server that had accepted a mail has given up on it. With no item, staff sent it from their own program."""
    item = session.get_one(OutboxItem, item_id, with_for_update=True) if item_id else None
    if item and item.state == "failed":
        return
    reason = f"The {item.kind if item else 'reply'} bounced: {words[:500]}"
    if item:
        abandon(session, ticket, item, reason)
    if item and item.kind != "reply":
        return
    if ticket.status == "answered" and (item is None or item.revision >= ticket.asked_revision):
        transitions.reopen_unanswered(session, ticket)
        transitions.return_to_review(
            session, ticket, Hold(reason=reason, draft=item.draft if item else None, failure=True)
        )
        ticket.first_reply_at = ticket.first_reply_at if ticket.settled_revision else None
    elif ticket.status != "queued":
        ticket.failure = reason


def _action_stopped(session: Session, ticket: Ticket, action: OutboxItem, reason: str) -> None:
    """The reply that announces it must not leave."""
    waiting = select(OutboxItem).filter_by(ticket_id=ticket.id, kind="reply", state="pending", attempts=0)
    draft = None
    for reply in session.scalars(waiting.where(OutboxItem.id > action.id).order_by(OutboxItem.id.desc())).all():
        reply.state, reply.last_error = "void", reason
        draft = reply.draft and with_action(reply.draft, action.payload["call"])
    if ticket.status in ("queued", "review"):
        ticket.failure, ticket.needs_person = reason, True
    else:
        transitions.return_to_review(session, ticket, Hold(reason=reason, draft=draft, failure=True))


def _arrived_late(session: Session, tickets: Mapping[UUID, Ticket], delivery: Delivery) -> None:
    """Another worker gave the reply up while this one was sending it. Staff must see what the customer got."""
    item = session.get(OutboxItem, delivery.item_id)
    if item is None or item.state != "failed" or item.ticket_id is None:
        return
    shown = exists().where(Message.ticket_id == item.ticket_id, Message.author != "customer", Message.text == item.text)
    if not session.scalar(select(shown)):
        _add_to_transcript(session, tickets[item.ticket_id], item)
        audit.record(session, "remark", ticket_id=item.ticket_id, words="A reply that was given up arrived after all")


def _reached_customer(session: Session, ticket: Ticket, item: OutboxItem, *, more_to_send: bool) -> None:
    _add_to_transcript(session, ticket, item)
    if item.kind == "reply":
        transitions.reply_delivered(ticket, item.revision, more_to_send=more_to_send)


def _add_to_transcript(session: Session, ticket: Ticket, item: OutboxItem) -> None:
    message = Message(
        ticket_id=ticket.id,
        revision=item.revision,
        author="staff" if item.actor else "assistant",
        actor=item.actor,
        kind="message" if item.kind == "reply" else "auto_reply",
        text=item.text,
    )
    session.add(message)
    if item.attachments:
        session.flush()
        session.execute(update(Attachment).where(Attachment.id.in_(item.attachments)).values(message_id=message.id))
    # An article's words would match every ticket that it answered, so only staff's own are searchable.
    if item.kind == "reply" and item.draft and item.draft["kind"] == "staff":
        index_texts(session, [(ticket.id, item.text)])


def _failed(session: Session, ticket: Ticket | None, item: OutboxItem, failure: Failure) -> None:
    item.in_doubt = item.in_doubt and failure.may_have_arrived
    if item.in_doubt:
        abandon(session, ticket, item, in_doubt(item, failure.cause))
        return
    if item.kind == "action" and (failure.permanent or item.attempts >= ACTION_ATTEMPTS):
        abandon(session, ticket, item, f"The action was not carried out: {failure.cause}")
        return
    if failure.permanent or item.kind == "test" or item.attempts > len(RETRY_DELAYS):
        item.undeliverable = True
        abandon(session, ticket, item, f"The {item.kind} could not be delivered: {failure.cause}")
        return
    delay = max(RETRY_DELAYS[item.attempts - 1] * random.uniform(0.8, 1.2), min(failure.retry_after, RETRY_DELAYS[-1]))
    item.lease, item.due_at, item.last_error = None, after(delay), failure.cause
    if failure.retry_after or failure.of_one:
        item.early_tries = 0
    if ticket and item.kind == "reply":
        ticket.failure = NOT_YET + failure.cause
        audit.record(session, "attempt_failed", ticket_id=ticket.id, attempt=item.attempts, reason=failure.cause)
