"""Adding items to the outbox, in the same transaction as the decision or policy that allows them."""

import json
import re
from typing import Any
from uuid import UUID, uuid4, uuid5

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.settings import Settings
from ticket_agent.storage import audit
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.outbox import TO_REPLY_URL, AlertChannel, OutboxItem
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import ApprovedCall, Decision, Draft, staff_draft
from ticket_agent.tickets.actions.history import describe_action
from ticket_agent.tickets.requester import addresses_of, recipients_of


def destination_of(ticket: Ticket, has_receiver: bool) -> str:
    """The demo shop's customers do not exist, so their replies are posted nowhere."""
    polled = ticket.channel == "demo" or (ticket.channel in TO_REPLY_URL and not has_receiver)
    return "polling" if polled else ticket.channel


def queue_reply(
    session: Session, ticket: Ticket, draft: Draft, decision: Decision | None, settings: Settings
) -> OutboxItem:
    item = _to_customer(ticket, draft, kind="reply", key=f"reply {ticket.id} {ticket.revision}")
    # A worker that has lost the address must not make a reply that was meant for the receiver count as delivered.
    item.channel = destination_of(ticket, bool(settings.reply_url or (decision and decision.get("for_receiver"))))
    if decision:
        item.actor, item.cited = decision["actor"], decision["cited"]
        item.delivery_id = _id_for_staff(session, ticket, item)
        wait = decision.get("undo_seconds", 0)
    else:
        item.cited, item.audience = draft["sources"], audience_of(ticket)
        item.delivery_id = _id_from(ticket, ticket.asked_revision, item.text)
        # People write in bursts. While an automatic reply waits, the next message can still void it.
        wait = settings.settle_seconds if ticket.conversation is not None else 0
    if wait:
        item.due_at = seconds_from_now(wait)
    session.add(item)
    return item


def queue_action(session: Session, ticket: Ticket, approved: ApprovedCall, actor: str, wait: float = 0) -> None:
    """Queues an action. The ticket's later replies wait until it has succeeded."""
    item = OutboxItem(
        kind="action",
        key=f"action {ticket.id} {ticket.revision}",
        channel="tools",
        delivery_id=UUID(approved["key"]) if "key" in approved else _id_from(ticket, ticket.revision, approved["call"]),
        ticket_id=ticket.id,
        revision=ticket.revision,
        actor=actor,
        customer_key=ticket.customer_key,
        target=approved["target"],
        payload={"customer": ticket.customer, **approved},
        due_at=seconds_from_now(wait),
    )
    session.add(item)
    audit.record(session, "action_approved", actor=actor, ticket_id=ticket.id, words=describe_action(item))


def queue_notice(session: Session, ticket: Ticket, text: str, settings: Settings) -> None:
    item = _to_customer(ticket, staff_draft(text, []), kind="notice", key=f"notice {ticket.id}")
    item.audience, item.channel = audience_of(ticket), destination_of(ticket, bool(settings.reply_url))
    session.add(item)


def queue_handover(session: Session, ticket: Ticket) -> None:
    """Passes a conversation to the channel's own agents, with the draft as a private note if the channel wants it."""
    note = None
    if ticket.route and ticket.route["notes"] and ticket.draft:
        # Those agents cannot run an action, so they must not be given a reply that announces one.
        action = ticket.draft.get("action")
        words = (
            f"Proposed, and not run: {describe_call(action)}"
            if action
            else f"Suggested reply:\n\n{ticket.draft['text']}"
        )
        note = staff_draft(words, [])
    session.add(_to_customer(ticket, note, kind="handover", key=f"handover {ticket.id} {ticket.revision}"))


def alert_channels(settings: Settings) -> list[AlertChannel]:
    configured: dict[AlertChannel, str | None] = {"slack": settings.slack_url, "alerts": settings.alert_url}
    return [channel for channel, url in configured.items() if url]


def queue_alert(session: Session, settings: Settings, event: str, data: dict[str, Any]) -> None:
    """`data` has a `text` and a `url`, and may list `tickets`."""
    for channel in alert_channels(settings):
        payload = {"type": event, "data": data}
        session.add(OutboxItem(kind="alert", key=f"alert {uuid4()}", channel=channel, payload=payload))


def _to_customer(ticket: Ticket, draft: Draft | None, *, kind: str, key: str) -> OutboxItem:
    payload: dict[str, Any] = {"conversation": ticket.conversation, "customer": ticket.customer}
    if ticket.route is not None:
        payload |= {"subject": ticket.subject, "route": ticket.route}
    if addresses_of(ticket):
        payload["recipients"] = (draft and draft.get("recipients")) or recipients_of(ticket)
    return OutboxItem(
        kind=kind,
        key=key,
        channel=ticket.channel,
        ticket_id=ticket.id,
        revision=ticket.revision,
        checkpoint_id=ticket.checkpoint_id,
        draft=draft,
        payload=payload,
    )


def _id_from(ticket: Ticket, revision: int, content: object) -> UUID:
    """Derives a delivery id, so that a restored backup sends the same reply under the same id."""
    return uuid5(ticket.id, f"{revision} {json.dumps(content, sort_keys=True)}")


def _id_for_staff(session: Session, ticket: Ticket, item: OutboxItem) -> UUID:
    earlier = select(OutboxItem).filter_by(ticket_id=ticket.id, kind="reply").where(OutboxItem.state != "void")
    last = session.scalar(earlier.order_by(OutboxItem.id.desc()).limit(1))
    if last is None or last.revision < ticket.asked_revision:
        return _id_from(ticket, ticket.asked_revision, item.text)
    # A failed attempt may have arrived after all. Sent again unchanged, the reply keeps its id.
    unchanged = (last.text, last.files, last.payload) == (item.text, item.files, item.payload)
    return last.delivery_id if last.reason and unchanged else _id_from(ticket, ticket.revision, item.text)


def audience_of(ticket: Ticket) -> str:
    """The key under which rate limits count a customer. It is the same for ana+1@ and ana+2@."""
    return re.sub(r"^(email:[^+@]*)\+[^@]*", r"\1", ticket.customer_key)
