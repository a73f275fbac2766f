"""Which ticket a mail belongs to, and what it quotes from that ticket. Only message ids count, never a subject."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.mail.message import Mail
from ticket_agent.base.mail.parsing import LONGEST_TEXT, compare_with_thread, parse_mail
from ticket_agent.base.mail.thumbnails import dimensions
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email.settings import MailSettings
from ticket_agent.channels.email.writers import Writer
from ticket_agent.storage.models.channels import StoredMail
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Attachment, Message, Ticket
from ticket_agent.tickets.transitions import lock_ticket

# Postgres cannot index more than about 2,700 bytes, and no real id comes near.
LONGEST_ID = 500
MOST_PARENTS = 100
MOST_PARTICIPANTS = 100
MOST_REFERENCES = 20
# Some programs give every mail the same id, so only this many stored mails are parsed again in search of a repeat.
MOST_READ_AGAIN = 3
# How much of the ticket's latest messages, and of the mail that is answered, is compared. Older quoted text is kept.
MOST_MESSAGES, MOST_CHARACTERS = 100, 500_000


def known_mail(session: Session, mail: Mail, raw: bytes) -> StoredMail | None:
    """Returns this mail's row, if the mail is already stored or we sent it.

    A key depends on how a mail's text is read, which can change with a release. So a stored mail that has the same id
    and another key is read again. Without an id, only the very same bytes count.
    """
    if mail.message_id:
        similar = StoredMail.header_id == mail.message_id[:LONGEST_ID]
    else:
        similar = StoredMail.header_id.is_(None) & (StoredMail.raw == raw)
    same_key, size_gap = StoredMail.key == mail.key, func.abs(func.octet_length(StoredMail.raw) - len(raw))
    likeliest = select(StoredMail).where(same_key | similar).order_by(same_key.desc(), size_gap.nulls_first())
    for stored in session.scalars(likeliest.limit(MOST_READ_AGAIN)):
        if stored.key == mail.key or stored.outbox_id or parse_mail(stored.raw or b"").key == mail.key:
            return stored
    return None


def parents_of(session: Session, mail: Mail) -> list[tuple[StoredMail, Ticket]]:
    """The stored mails that this mail answers, nearest first. Of several with one id, the earliest comes first."""
    ids = [parent[:LONGEST_ID] for parent in mail.parents[:MOST_PARENTS]]
    found = session.execute(select(StoredMail, Ticket).join(Ticket).where(StoredMail.header_id.in_(ids)))
    return sorted(
        ((stored, ticket) for stored, ticket in found),
        key=lambda pair: (ids.index(pair[0].header_id or ""), pair[0].id),
    )


def lock_thread(
    session: Session, parents: list[tuple[StoredMail, Ticket]], *tests: Callable[[Ticket], bool]
) -> Ticket | None:
    """Locks and returns the nearest parent's ticket that passes the first test, or failing that the next test."""
    for test in tests:
        for _, ticket in parents:
            if test(ticket):
                return lock_ticket(session, ticket.id)
    return None


def find_thread(session: Session, parents: list[tuple[StoredMail, Ticket]], writer: Writer) -> Ticket | None:
    if writer.address is None:
        return None
    email = writer.address.email
    return lock_thread(
        session, parents, lambda ticket: requester_of(ticket) == email, lambda ticket: takes_part(ticket, email)
    )


def requester_of(ticket: Ticket) -> str:
    return str(ticket.customer.get("email", "")).lower()


def takes_part(ticket: Ticket, email: str) -> bool:
    route = ticket.route or {}
    return email in (*route.get("participants", []), *route.get("cc", []))


def with_participants(route: dict[str, Any] | None, emails: list[str]) -> dict[str, Any]:
    """Participants may write on the ticket, but get no copy of replies."""
    route = route or {}
    return route | {"participants": list(dict.fromkeys([*route.get("participants", []), *emails]))[:MOST_PARTICIPANTS]}


def route_after(ticket: Ticket | None, mail: Mail, writer: Writer) -> dict[str, Any]:
    """The route after a customer's mail. Only the requester can redirect replies, unless the mail may be forged."""
    route = with_participants(ticket.route if ticket else None, writer.addressed)
    if ticket is None or (ticket.customer_key == writer.customer.key and mail.authentication != "fail"):
        if route.pop("reply_to", []) != writer.reply_to:
            route.pop("to", None)
        if writer.reply_to:
            route = with_participants(route, writer.reply_to) | {"reply_to": writer.reply_to}
            if writer.takes_no_mail:
                route.setdefault("to", writer.reply_to[0])
    return route_answering(route, mail)


def route_answering(route: dict[str, Any] | None, mail: Mail) -> dict[str, Any]:
    """Returns the route with the threading headers by which the next reply answers this mail."""
    route = dict(route or {})
    if mail.message_id:
        # Like a mail program, keep the first reference and the latest ones.
        references = [*mail.references[:1], *mail.references[1:][1 - MOST_REFERENCES :]]
        route |= {"parent": mail.message_id[:LONGEST_ID], "references": [one[:LONGEST_ID] for one in references]}
    return route


def keep_original(session: Session, message: Message, mail: Mail, raw: bytes) -> StoredMail:
    session.flush()
    header_id = mail.message_id[:LONGEST_ID] if mail.message_id else None
    stored = StoredMail(key=mail.key, header_id=header_id, ticket_id=message.ticket_id, message_id=message.id, raw=raw)
    session.add(stored)
    message.has_original = True
    session.add_all(
        Attachment(
            ticket_id=message.ticket_id,
            message_id=message.id,
            name=file.name,
            content_type=file.content_type,
            size=len(file.content or b""),
            content=file.content or b"",
            is_photo=bool(file.content and dimensions(file.content)),
        )
        for file in mail.files
        if not file.decorative
    )
    return stored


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
    parent = next((stored for stored, its in parents_of(session, mail) if its.id == ticket.id), None)
    if parent and (raw := session.scalar(select(StoredMail.raw).filter_by(id=parent.id))):
        yield parse_mail(raw).body[:MOST_CHARACTERS]
