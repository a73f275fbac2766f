"""Comparing a mail's quotations with its ticket, to find the words that the customer typed into them."""

from collections.abc import Iterator

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import LONGEST_TEXT, compare_with_thread, parse_mail
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email import threads
from ticket_agent.channels.email.settings import MailSettings
from ticket_agent.storage.models.channels import StoredMail
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket

# How much of the ticket's latest messages, and of the mail that is answered, is compared. Older quoted text is kept.
MOST_MESSAGES, MOST_CHARACTERS = 100, 500_000


def compare_with_ticket(session: Session, settings: Settings, ticket: Ticket | None, mail: Mail) -> Mail:
    """Returns the mail with any words that were typed into its quotations. A mail with none costs no query."""
    if ticket is None or not mail.quotes:
        return mail
    return compare_with_thread(mail, _texts_of(session, settings, ticket, mail))


def _texts_of(session: Session, settings: Settings, ticket: Ticket, mail: Mail) -> Iterator[str]:
    # The transcript lacks a reply that is still being sent, or whose outcome is unknown, so the outbox is read too.
    sent = select(OutboxItem.draft["text"].as_string()).filter_by(ticket_id=ticket.id, may_have_left=True)
    sent = sent.where(OutboxItem.state != "delivered", OutboxItem.draft.is_not(None))
    messages = (
        select(func.left(Message.text, LONGEST_TEXT)).filter_by(ticket_id=ticket.id).where(Message.kind != "note")
    )
    room = MOST_CHARACTERS
    for query in (sent.order_by(OutboxItem.id.desc()), messages.order_by(Message.id.desc())):
        for text in session.scalars(query.limit(MOST_MESSAGES)).all():
            if (room := room - len(text)) > 0:
                yield f"{text}\n{MailSettings.of(settings).mail_signature}"
    # The mail that is answered may itself quote what the ticket never showed, such as an order confirmation.
    parent = next((stored for stored, its in threads.parents_of(session, mail) if its.id == ticket.id), None)
    if parent and (raw := session.scalar(select(StoredMail.raw).filter_by(id=parent.id))):
        yield parse_mail(raw).body[:MOST_CHARACTERS]
