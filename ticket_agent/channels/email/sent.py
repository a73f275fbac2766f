"""Replies that staff sent from their own mail program."""

from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.mail.message import Mail
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email import threads
from ticket_agent.channels.email.bounces import apply_early_bounce
from ticket_agent.channels.email.quoting import compare_with_ticket
from ticket_agent.channels.email.writers import names_another_writer
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import external_activity
from ticket_agent.tickets.requester import addresses_of


def find_answered(session: Session, mail: Mail) -> Ticket | None:
    """The requester must be a recipient, because a forward to a supplier also names the customer's mail."""
    recipients = {address.email for address in (*mail.to, *mail.cc)}
    parents = threads.parents_of(session, mail)
    return threads.lock_thread(
        session, parents, lambda ticket: any(one.lower() in recipients for one in addresses_of(ticket))
    )


def receive_sent(session: Session, settings: Settings, mail: Mail, raw: bytes) -> UUID | None:
    """Returns the ticket that the mail answers. A sent mail that answers no ticket is not stored."""
    if mail.kind != "message" or names_another_writer(mail) or threads.known_mail(session, mail, raw):
        return None
    if (ticket := find_answered(session, mail)) is None:
        return None
    latest = session.scalars(
        select(Message).filter_by(ticket_id=ticket.id, author="customer", kind="message").order_by(Message.id.desc())
    ).first()
    answers_latest = latest is None or any(
        stored.message_id == latest.id for stored, _ in threads.parents_of(session, mail)
    )
    actor = f"{mail.sender.email if mail.sender else 'staff'} by mail"
    text = compare_with_ticket(session, settings, ticket, mail).text
    message = external_activity.staff_replied(session, ticket, actor, text, answers=answers_latest)
    apply_early_bounce(session, ticket, threads.keep_original(session, message, mail, raw))
    return ticket.id
