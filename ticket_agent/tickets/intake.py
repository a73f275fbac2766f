"""Accepting customers' messages: the message and its pending run are committed together, or not at all."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import insert, select, tuple_
from sqlalchemy.orm import Session

from ticket_agent.logs import log_event
from ticket_agent.runs.models import Run
from ticket_agent.storage.database import Database
from ticket_agent.tickets import transitions
from ticket_agent.tickets.incoming import IncomingMessage
from ticket_agent.tickets.models import Channel, Message, Ticket
from ticket_agent.tickets.search import index_texts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    message: IncomingMessage
    channel: Channel
    delivery_key: str | None = None
    route: dict[str, Any] | None = None
    caution: str | None = None

    @property
    def customer_key(self) -> str:
        """A test may borrow a customer's identity for look-ups, but shares no memory with their real tickets."""
        return ("test " if self.channel == "test" else "") + self.message.customer.key

    @property
    def thread(self) -> tuple[str, str | None]:
        return self.customer_key, self.message.conversation

    @property
    def content(self) -> tuple[str, str | None, str]:
        return *self.thread, self.message.text


@dataclass(frozen=True)
class Receipt:
    ticket_id: UUID
    # The delivery key was seen before with another message, and this one was not stored.
    key_reused: bool = False


def accept(database: Database, submissions: Sequence[Submission]) -> list[Receipt]:
    receipts = database.retrying(lambda session: store(session, submissions))
    for receipt, submission in zip(receipts, submissions, strict=True):
        log_event(log, "message accepted", ticket=receipt.ticket_id, channel=submission.channel)
    return receipts


def store(session: Session, submissions: Sequence[Submission]) -> list[Receipt]:
    conversations = _lock_conversations(session, submissions)
    delivered = _earlier_deliveries(session, submissions)
    opening: dict[tuple[str, str | None], UUID] = {}
    tickets: list[dict[str, Any]] = []
    messages: list[dict[str, Any]] = []
    texts: list[tuple[UUID, str]] = []
    receipts = []
    for submission in submissions:
        if earlier := delivered.get(submission.delivery_key):
            receipts.append(Receipt(earlier[0], key_reused=earlier[1] != submission.content))
            continue
        if ticket := conversations.get(submission.thread):
            _continue_ticket(session, ticket, submission)
            ticket_id, revision = ticket.id, ticket.revision
        elif submission.thread in opening:
            ticket_id, revision = opening[submission.thread], 1
        else:
            ticket_id, revision = uuid4(), 1
            tickets.append(new_ticket(ticket_id, submission))
            if submission.message.conversation is not None:
                opening[submission.thread] = ticket_id
        messages.append(
            {
                "ticket_id": ticket_id,
                "revision": revision,
                "author": "customer",
                "text": submission.message.text,
                "delivery_key": submission.delivery_key,
                "caution": submission.caution,
            }
        )
        texts.append((ticket_id, searchable(submission.message)))
        if submission.delivery_key is not None:
            delivered[submission.delivery_key] = ticket_id, submission.content
        receipts.append(Receipt(ticket_id))
    runs = [{"ticket_id": ticket["id"], "revision": 1, "lane": "messages"} for ticket in tickets]
    for table, rows in ((Ticket, tickets), (Message, messages), (Run, runs)):
        if rows:
            session.connection().execute(insert(table), rows)
    index_texts(session, texts)
    return receipts


def searchable(message: IncomingMessage) -> str:
    customer = message.customer
    return " ".join(filter(None, [customer.id, customer.email, customer.name, message.subject, message.text]))


def _lock_conversations(session: Session, submissions: Sequence[Submission]) -> dict[tuple[str, str | None], Ticket]:
    threads = [submission.thread for submission in submissions if submission.message.conversation is not None]
    if not threads:
        return {}
    tickets = transitions.lock_tickets(session, tuple_(Ticket.customer_key, Ticket.conversation).in_(threads))
    return {(ticket.customer_key, ticket.conversation): ticket for ticket in tickets}


def _earlier_deliveries(
    session: Session, submissions: Sequence[Submission]
) -> dict[str | None, tuple[UUID, tuple[str, str | None, str]]]:
    keys = [submission.delivery_key for submission in submissions if submission.delivery_key is not None]
    if not keys:
        return {}
    rows = session.execute(
        select(Message.delivery_key, Ticket.id, Ticket.customer_key, Ticket.conversation, Message.text)
        .join(Ticket)
        .where(Message.delivery_key.in_(keys))
    )
    return {key: (ticket_id, (customer, conversation, text)) for key, ticket_id, customer, conversation, text in rows}


def new_ticket(ticket_id: UUID, submission: Submission) -> dict[str, Any]:
    message = submission.message
    return {
        "id": ticket_id,
        "channel": submission.channel,
        "customer_key": submission.customer_key,
        "customer": message.customer.model_dump(exclude_none=True),
        "conversation": message.conversation,
        "subject": message.subject or "",
        "route": submission.route,
    }


def _continue_ticket(session: Session, ticket: Ticket, submission: Submission) -> None:
    ticket.customer = ticket.customer | submission.message.customer.model_dump(exclude_none=True)
    ticket.subject = ticket.subject or submission.message.subject or ""
    ticket.route = submission.route or ticket.route
    transitions.customer_wrote(session, ticket)
