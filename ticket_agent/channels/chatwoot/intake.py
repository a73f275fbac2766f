"""Applying Chatwoot's events to tickets: a customer's message, an agent's answer, a failure or a resolution."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import validated
from ticket_agent.base.reasons import Why
from ticket_agent.channels.chatwoot.delivery_reports import apply_delivery_report, record_agent_failure
from ticket_agent.channels.chatwoot.events import MessageCreated, Resolved, is_thread, thread_name
from ticket_agent.channels.chatwoot.identity import identify
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import external_activity, intake, transitions
from ticket_agent.tickets.incoming import IncomingMessage, Submission, read_json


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
                    record_agent_failure(session, ticket, message)
        elif message.message_type == "outgoing" and not message.is_from_an_agent and (message.error or not is_new):
            for ticket in transitions.lock_tickets(session, is_thread(message.thread)):
                apply_delivery_report(session, ticket, message)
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
