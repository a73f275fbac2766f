"""Failures that Chatwoot reports after it has accepted a message.

Chatwoot passes a message to the inbox's platform, such as WhatsApp, only later. If that fails, it updates the message.
"""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.channels.chatwoot.events import MessageCreated
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets.outbox.undelivered import record_bounce, record_late_arrival


def apply_delivery_report(session: Session, ticket: Ticket, message: MessageCreated) -> None:
    if (item := _item_of(session, ticket, message)) is None or _is_outdated(ticket, message):
        return
    if message.error:
        record_bounce(session, ticket, item.id, message.error)
    elif item.kind == "reply" and Why.BOUNCED.is_in(item.reason) and not message.attribute("deleted"):
        # An agent pressed Retry, which clears the error. If the retry fails too, another update follows.
        record_late_arrival(session, ticket, item)
    else:
        return
    item.result = str(message.id)
    if message.updated_at:
        ticket.route = (ticket.route or {}) | {"reported_at": message.updated_at.isoformat()}


def record_agent_failure(session: Session, ticket: Ticket, message: MessageCreated) -> None:
    """The stored message is marked, so that a repeat of the report changes nothing."""
    latest = session.scalars(
        select(Message)
        .filter_by(ticket_id=ticket.id, kind="message")
        .where(Message.author != "customer")
        .order_by(Message.id.desc())
    ).first()
    failed = session.scalars(select(Message).filter_by(ticket_id=ticket.id, delivery_key=message.key)).one()
    if failed.caution is None:
        failed.caution = Why.BOUNCED(kind="reply", cause=message.error)
        if failed is latest:
            record_bounce(session, ticket, None, message.error)


def _item_of(session: Session, ticket: Ticket, message: MessageCreated) -> OutboxItem | None:
    ours = select(OutboxItem).filter_by(ticket_id=ticket.id).where(OutboxItem.kind.in_(("reply", "notice")))
    items = session.scalars(ours.order_by(OutboxItem.id.desc()).with_for_update()).all()
    by_id = (item for item in items if item.result == str(message.id))
    # A report can arrive before the message's id is recorded here. Then the text is compared, by its letters alone,
    # because Chatwoot may have changed the markup for its platform.
    by_text = (
        item
        for item in items
        if item.result is None and item.may_have_left and _letters(item.text) == _letters(message.content or "")
    )
    return next(by_id, None) or next(by_text, None)


def _is_outdated(ticket: Ticket, message: MessageCreated) -> bool:
    """Updates may arrive in any order, and an update from before a failure looks just like a retry."""
    last = (ticket.route or {}).get("reported_at")
    return bool(last and message.updated_at and message.updated_at <= datetime.fromisoformat(last))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
