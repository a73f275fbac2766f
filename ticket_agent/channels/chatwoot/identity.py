"""Who wrote a message in Chatwoot, and whether they are verified.

A contact alone proves nothing: Chatwoot merges a widget visitor into whichever contact has the address or phone number
that they type, and lets them change that contact's details. Only a login is trusted. A login is an identifier that the
team's site signed, or an account that a messaging platform vouches for.
"""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.channels.chatwoot.events import MessageCreated, is_thread
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.requester import change_requester
from ticket_agent.tickets.transitions import lock_ticket

# These vouch for an account. An SMS's sender can be forged, and Chatwoot does not say whether a mail was authenticated.
PLATFORMS = {f"Channel::{name}" for name in ("Whatsapp", "Telegram", "Line", "FacebookPage", "Instagram")}


@dataclass(frozen=True)
class Identity:
    requester: Customer
    writer: Customer
    verified: bool
    # The requester's login on this conversation, which the ticket's route keeps.
    login: str | None


def identify(session: Session, message: MessageCreated) -> Identity:
    """If a visitor has signed in since the conversation began, this also makes their contact the ticket's requester."""
    writer, login = _contact_of(message), _login_of(message)
    their_login = Ticket.route["login"].as_string()
    here = is_thread(message.thread)
    proven = (Ticket.customer_key == writer.key) & Ticket.verified & their_login.is_not(None)
    rows = session.execute(
        select(Ticket.id, Ticket.customer, their_login.label("login"), here.label("here"), proven.label("proven"))
        .where(here | proven)
    ).all()  # fmt: skip
    # A visitor can add their own number to someone's contact. So a contact's first login is trusted, but a further
    # login counts only once staff have confirmed it.
    known = {row.login for row in rows if row.proven}
    verified = login is not None and (not known or login in known)
    ticket = next((row for row in rows if row.here), None)
    if ticket is None or ticket.customer["id"] == writer.id:
        return Identity(writer, writer, verified, login or (ticket.login if ticket else None))
    if ticket.login is not None:
        # The visitor signed in as one contact and was merged into another. Chatwoot still calls them verified.
        return Identity(Customer.model_construct(**ticket.customer), writer, False, ticket.login)
    if not verified:
        return Identity(writer.model_copy(update={"id": ticket.customer["id"]}), writer, False, None)
    change_requester(session, lock_ticket(session, ticket.id), writer)
    return Identity(writer, writer, True, login)


def _contact_of(message: MessageCreated) -> Customer:
    if (sender := message.sender) is None:
        return Customer.model_construct(id=message.thread, name=None, email=None)
    return Customer.model_construct(
        id=f"chatwoot:{message.account.id}:{sender.id}",
        name=(sender.name or "")[:255] or None,
        email=(sender.email or "")[:255] or None,
    )


def _login_of(message: MessageCreated) -> str | None:
    conversation, sender = message.conversation, message.sender
    # An agent's token can post an incoming message too, and that proves nothing about the contact.
    if sender is None or sender.type not in (None, "contact"):
        return None
    if conversation.meta.hmac_verified:
        return f"signed {sender.identifier or ''}"[:300]
    account = (conversation.contact_inbox.source_id if conversation.contact_inbox else None) or ""
    by_twilio = conversation.channel == "Channel::TwilioSms" and account.startswith("whatsapp:")
    return f"{conversation.channel} {account}"[:300] if conversation.channel in PLATFORMS or by_twilio else None
