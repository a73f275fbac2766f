"""What a bounce means for the reply that it names."""

from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.mail.message import Bounce, Mail
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.reasons import Why
from ticket_agent.storage.models.channels import ChannelValue, StoredMail
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.outbox.undelivered import record_bounce, record_warning
from ticket_agent.tickets.requester import addresses_of

_EARLY_PREFIX = "bounce of "
_KEPT_FOR = timedelta(days=7)


def apply_bounce(session: Session, ticket: Ticket, sent: StoredMail, bounce: Bounce) -> None:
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


def remember_early_bounce(session: Session, mail: Mail) -> None:
    """The inbox is read before the Sent folder, so a bounce can be read before the staff reply that caused it."""
    session.execute(
        delete(ChannelValue).where(
            ChannelValue.name.startswith(_EARLY_PREFIX), ChannelValue.created_at < func.now() - _KEPT_FOR
        )
    )
    if mail.bounce and mail.bounce.failed and mail.bounce.message_ids:
        session.merge(ChannelValue(name=_EARLY_PREFIX + mail.bounce.message_ids[0], value={"mail": mail.key}))


def apply_early_bounce(session: Session, ticket: Ticket, sent: StoredMail) -> None:
    if early := session.get(ChannelValue, f"{_EARLY_PREFIX}{sent.header_id}"):
        raw = session.scalar(select(StoredMail.raw).filter_by(key=early.value["mail"]))
        session.delete(early)
        if raw and (bounce := parse_mail(raw).bounce):
            apply_bounce(session, ticket, sent, bounce)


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
