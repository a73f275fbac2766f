"""Applying Chatwoot's events to tickets: a customer's message, an agent's answer, a failure or a resolution."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import validated
from ticket_agent.base.reasons import Why
from ticket_agent.channels.chatwoot.events import MessageCreated, Resolved, is_thread, thread_name
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import external_activity, intake, transitions
from ticket_agent.tickets.incoming import Customer, IncomingMessage, Submission, read_json
from ticket_agent.tickets.outbox.undelivered import record_bounce, record_late_arrival
from ticket_agent.tickets.requester import change_requester
from ticket_agent.tickets.transitions import lock_ticket

# These vouch for an account. An SMS's sender can be forged, and Chatwoot does not say whether a mail was authenticated.
PLATFORMS = {f"Channel::{name}" for name in ("Whatsapp", "Telegram", "Line", "FacebookPage", "Instagram")}


def receive_event(session: Session, body: bytes, *, notes_only: bool) -> None:
    """Private notes, templates and unknown events change nothing."""
    event = read_json(body)
    name = event.get("event") if isinstance(event, dict) else None
    if name in ("message_created", "message_updated"):
        message, is_new = validated(MessageCreated, event), name == "message_created"
        if message.private:
            return
        if message.message_type == "incoming" and is_new:
            _customer_wrote(session, message, notes_only)
        elif message.is_from_an_agent and (is_new or message.error):
            for ticket in transitions.lock_tickets(session, is_thread(message.thread)):
                _agent_answered(session, ticket, message)
                if message.error:
                    _record_agent_failure(session, ticket, message)
        elif message.message_type == "outgoing" and not message.is_from_an_agent and (message.error or not is_new):
            for ticket in transitions.lock_tickets(session, is_thread(message.thread)):
                _apply_delivery_report(session, ticket, message)
    elif name in ("conversation_resolved", "conversation_status_changed") and event.get("status") == "resolved":
        _resolved(session, event)


def _customer_wrote(session: Session, message: MessageCreated, notes_only: bool) -> None:
    identity = identify(session, message)
    cautions = [
        (Why.CHATWOOT_NOTES_MODE(), notes_only),
        (Why.CHATWOOT_AGENT_HAS_IT(), message.conversation.status != "pending"),
        (Why.CHATWOOT_CANNOT_REPLY(), not message.conversation.can_reply),
        (Why.FROM_A_MACHINE(signs="Chatwoot says so"), message.is_automatic_mail),
        (Why.HAS_FILES(what="message"), bool(message.attachments)),
    ]
    route = {"account": message.account.id, "conversation": message.conversation.id, "login": identity.login}
    submission = Submission(
        IncomingMessage.model_construct(
            conversation=message.thread, customer=identity.requester, subject=None, text=message.text
        ),
        "chatwoot",
        message.key,
        route=route | {"hands_over": True, "notes": notes_only},
        caution=next((caution for caution, applies in cautions if applies), None),
        writer=identity.writer,
        verified_by="chatwoot" if identity.verified else None,
    )
    intake.store(session, [submission])


def _agent_answered(session: Session, ticket: Ticket, message: MessageCreated) -> None:
    keys = session.execute(select(Message.author, Message.delivery_key).filter_by(ticket_id=ticket.id)).all()
    if any(key == message.key for _, key in keys):
        return
    # Webhooks may arrive in any order, but Chatwoot numbers its messages as they are written.
    asked = [
        int(key.rpartition(":")[2])
        for author, key in keys
        if author == "customer" and key and key.startswith("chatwoot:")
    ]
    agent = message.sender and (message.sender.email or message.sender.name)
    external_activity.staff_replied(
        session,
        ticket,
        f"{agent or 'an agent'} in Chatwoot",
        message.text,
        delivery_key=message.key,
        answers=message.id > max(asked, default=0),
    )


def _resolved(session: Session, event: dict[str, Any]) -> None:
    resolved = validated(Resolved, event)
    accounts = [resolved.account.id] if resolved.account else [message.account_id for message in resolved.messages[:1]]
    for account in accounts:
        for ticket in transitions.lock_tickets(session, is_thread(thread_name(account, resolved.id))):
            external_activity.staff_closed(session, ticket, "an agent in Chatwoot")


def _apply_delivery_report(session: Session, ticket: Ticket, message: MessageCreated) -> None:
    """Chatwoot passes a message to its platform, such as WhatsApp, only later, and updates it if that fails."""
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


def _record_agent_failure(session: Session, ticket: Ticket, message: MessageCreated) -> None:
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


@dataclass(frozen=True)
class Identity:
    """Who wrote a message, and whether they are verified.

    A contact alone proves nothing: Chatwoot merges a widget visitor into whichever contact has the address or phone
    number that they type, and lets them change that contact's details. Only a login is trusted. A login is an
    identifier that the team's site signed, or an account that a messaging platform vouches for.
    """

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
