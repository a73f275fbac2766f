"""Chatwoot accepts a message before it passes it to the inbox's platform, so it reports a failure as an update."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.channels.chatwoot.events import MessageCreated
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets.outbox.undelivered import record_bounce, record_late_arrival


def our_message_updated(session: Session, ticket: Ticket, message: MessageCreated) -> None:
    if (item := _item_of(session, ticket, message)) is None or _is_outdated(ticket, message):
        return
    if message.error:
        record_bounce(session, ticket, item.id, message.error)
    elif item.kind == "reply" and Why.BOUNCED.is_in(item.reason) and not message.attribute("deleted"):
        # An agent pressed Retry, which clears the error. If that fails too, another update says so.
        record_late_arrival(session, ticket, item)
    else:
        return
    item.result = str(message.id)
    if message.updated_at:
        ticket.route = (ticket.route or {}) | {"reported_at": message.updated_at.isoformat()}


def agents_message_failed(session: Session, ticket: Ticket, message: MessageCreated) -> None:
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
    # A report can overtake our record of the id. Chatwoot may have changed the text's markup for its platform.
    by_words = (
        item
        for item in items
        if item.result is None and item.may_have_left and _letters(item.text) == _letters(message.content or "")
    )
    return next(by_id, None) or next(by_words, None)


def _is_outdated(ticket: Ticket, message: MessageCreated) -> bool:
    """Updates may arrive in any order, and one from before a failure looks just like a retry."""
    last = (ticket.route or {}).get("reported_at")
    return bool(last and message.updated_at and message.updated_at <= datetime.fromisoformat(last))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
