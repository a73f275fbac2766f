"""Storing mail. `receive_mail` takes a customer's mail or a bounce, and `receive_sent` a reply from the Sent folder."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.mail.message import Address, Bounce, Mail
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.reasons import Why
from ticket_agent.base.settings import Settings
from ticket_agent.channels.email import threads
from ticket_agent.channels.email.writers import Writer, names_another_writer, writer_of
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.channels import ChannelValue, StoredMail
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import external_activity, intake
from ticket_agent.tickets.incoming import Customer, IncomingMessage, Submission
from ticket_agent.tickets.outbox.undelivered import record_bounce, record_warning
from ticket_agent.tickets.requester import addresses_of

# If one domain has sent the same text this often in a day, the next such mail is taken for a mail loop.
REPEATS = 3
_EARLY_PREFIX = "bounce of "
_EARLY_KEPT_FOR = timedelta(days=7)


def receive_mail(session: Session, settings: Settings, mail: Mail, raw: bytes) -> UUID:
    """Returns the mail's ticket. The caller must retry if another process stores the same mail at the same time."""
    if known := threads.known_mail(session, mail, raw):
        return known.ticket_id
    parents, writer = threads.parents_of(session, mail), writer_of(settings, mail)
    # Staff answered from their own program, with our address in copy.
    if writer.is_ours and mail.authentication != "fail" and (answered := receive_sent(session, settings, mail, raw)):
        return answered
    if mail.bounce:
        # A bounce's sender is a server, so it joins a ticket only by naming a mail that we or our staff sent.
        parents = [(stored, ticket) for stored, ticket in parents if _was_sent(session, stored)]
        ticket = threads.lock_thread(session, parents, lambda _: True)
    else:
        ticket = threads.find_thread(session, parents, writer)
    mail = threads.compare_with_ticket(session, settings, ticket, mail)
    if mail.kind == "message":
        message = _customer_wrote(session, mail, ticket, writer, answers_another=bool(parents and not ticket))
    else:
        message = _machine_wrote(session, mail, ticket, writer)
        if mail.bounce and ticket:
            _apply_bounce(session, ticket, parents[0][0], mail.bounce)
        elif mail.bounce:
            _remember_early_bounce(session, mail)
    threads.keep_original(session, message, mail, raw)
    return message.ticket_id


def create_closed_ticket(session: Session, mail: Mail, writer: Writer, at: datetime | None = None) -> Ticket:
    ticket = external_activity.create_closed_ticket(session, _incoming(mail, writer.customer), "email", at)
    ticket.route = threads.route_after(None, mail, writer)
    return ticket


def _was_sent(session: Session, stored: StoredMail) -> bool:
    return stored.outbox_id is not None or session.get_one(Message, stored.message_id).author == "staff"


def _incoming(mail: Mail, customer: Customer) -> IncomingMessage:
    return IncomingMessage.model_construct(
        conversation=f"mail {mail.key}", customer=customer, subject=mail.subject, text=mail.text
    )


def _machine_wrote(session: Session, mail: Mail, ticket: Ticket | None, writer: Writer) -> Message:
    holder = ticket or create_closed_ticket(session, mail, writer)
    message = external_activity.add_without_run(
        session, holder, "customer", mail.text, kind=mail.kind, writer=writer.customer
    )
    if ticket is None:
        # Staff may reopen the ticket, and the caution then keeps a waiting notice from going to the machine.
        message.caution = Why.FROM_A_MACHINE(signs=", ".join(writer.automation)[:200] or "it reads as a bounce")
    return message


def _customer_wrote(
    session: Session, mail: Mail, ticket: Ticket | None, writer: Writer, *, answers_another: bool
) -> Message:
    # A ticket keeps its requester, whoever writes on it.
    message = _incoming(mail, Customer.model_construct(**ticket.customer) if ticket else writer.customer)
    if ticket:
        message.conversation = ticket.conversation
    route, key = threads.route_after(ticket, mail, writer), f"mail:{mail.key}"
    # Each of these is a reason not to answer automatically.
    cautions = [
        (Why.UNREADABLE(cause=mail.unreadable), mail.unreadable),
        (Why.NO_SENDER(), writer.address is None),
        (Why.FORGED(), mail.authentication == "fail"),
        (Why.FROM_A_FORM(), writer.named_by == "relay"),
        (Why.FROM_A_MACHINE(signs=", ".join(writer.automation)[:200]), writer.automation),
        (Why.FROM_OURSELVES(), writer.is_ours),
        (Why.REPLY_TO_DIFFERS(), route.get("reply_to") and "to" not in route),
        (Why.HAS_FILES(what="mail"), any(not file.decorative for file in mail.files)),
        (Why.OTHER_WRITER(), ticket and ticket.customer_key != writer.customer.key),
        (Why.OLDER_THAN_RESTORE(), _may_predate_restore(session, mail)),
        (Why.OTHERS_THREAD(), answers_another),
    ]
    caution = next((caution for caution, applies in cautions if applies), None)
    if caution is None and writer.address and _repeats(session, mail, writer.address):
        caution = Why.MAIL_LOOP()
    submission = Submission(message, "email", key, route, caution, writer.customer, writer.verified_by)
    intake.store(session, [submission])
    return session.scalars(select(Message).filter_by(delivery_key=key)).one()


def _may_predate_restore(session: Session, mail: Mail) -> bool:
    """Whether the installation that was backed up may have answered this mail already.

    The mailbox may first be read after the restore is released. The margins allow for a fast clock or a missing date.
    """
    if (released := installation(session).restored_at) is None:
        return False
    return (
        mail.date < released + timedelta(minutes=5) if mail.date else datetime.now(UTC) < released + timedelta(hours=1)
    )


def _repeats(session: Session, mail: Mail, writer: Address) -> bool:
    recent = select(Ticket.id).filter_by(channel="email").order_by(Ticket.number.desc()).limit(500)
    same = select(func.count()).select_from(Message).join(Ticket).where(
        Ticket.id.in_(recent),
        Ticket.customer_key.endswith(f"@{writer.email.rpartition('@')[2]}", autoescape=True),
        _without_ids(Message.text) == _without_ids(mail.text),
        Message.created_at > func.now() - timedelta(days=1),
    )  # fmt: skip
    return (session.scalar(same) or 0) >= REPEATS


def _without_ids(text: SQLColumnExpression[str] | str) -> ColumnElement[str]:
    """Removes words with digits, because a machine's mails often differ only by a case number or a time."""
    return func.regexp_replace(func.left(text, 2000), r"\w*\d\w*", "", "g")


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
    text = threads.compare_with_ticket(session, settings, ticket, mail).text
    message = external_activity.staff_replied(session, ticket, actor, text, answers=answers_latest)
    _apply_early_bounce(session, ticket, threads.keep_original(session, message, mail, raw))
    return ticket.id


def _apply_bounce(session: Session, ticket: Ticket, sent: StoredMail, bounce: Bounce) -> None:
    """`sent` is the mail that bounced: a reply from the outbox, or one that staff sent from their own program."""
    if not bounce.failed or sent.header_id not in bounce.message_ids:
        return
    item = session.get(OutboxItem, sent.outbox_id) if sent.outbox_id else None
    customers, copies = _recipients(ticket, sent, item)
    failed = set(bounce.addressed or bounce.recipients)
    if failed and failed <= copies:
        warning = Why.COPY_BOUNCED(address=", ".join(sorted(failed)), cause=bounce.words)
        record_warning(session, ticket, item.actor if item else None, warning)
    else:
        # A bounce may name an address that a recipient forwards to. With copies, that recipient is then unknown.
        certain = not copies or not customers.isdisjoint(bounce.recipients)
        record_bounce(session, ticket, sent.outbox_id, bounce.words, certain=certain)


def _remember_early_bounce(session: Session, mail: Mail) -> None:
    """The inbox is read before the Sent folder, so a bounce can be read before the staff reply that caused it."""
    session.execute(
        delete(ChannelValue).where(
            ChannelValue.name.startswith(_EARLY_PREFIX), ChannelValue.created_at < func.now() - _EARLY_KEPT_FOR
        )
    )
    if mail.bounce and mail.bounce.failed and mail.bounce.message_ids:
        session.merge(ChannelValue(name=_EARLY_PREFIX + mail.bounce.message_ids[0], value={"mail": mail.key}))


def _apply_early_bounce(session: Session, ticket: Ticket, sent: StoredMail) -> None:
    if early := session.get(ChannelValue, f"{_EARLY_PREFIX}{sent.header_id}"):
        raw = session.scalar(select(StoredMail.raw).filter_by(key=early.value["mail"]))
        session.delete(early)
        if raw and (bounce := parse_mail(raw).bounce):
            _apply_bounce(session, ticket, sent, bounce)


def _recipients(ticket: Ticket, sent: StoredMail, item: OutboxItem | None) -> tuple[set[str], set[str]]:
    """The customer's addresses and everyone else's, as they were when the mail left."""
    if item:
        recipients = item.payload["recipients"]
        return {recipients["to"].lower()}, {copy.lower() for copy in recipients["cc"]}
    mail = parse_mail(sent.raw or b"")
    # Staff often put our own address in copy.
    everyone = {one.email for one in (*mail.to, *mail.cc) if one.email != (mail.sender and mail.sender.email)}
    customers = everyone & set(addresses_of(ticket))
    return customers, everyone - customers
