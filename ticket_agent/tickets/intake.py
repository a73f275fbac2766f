"""Accepting customers' messages: the message and its pending run are committed together, or not at all."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import ARRAY, Text, any_, bindparam, exists, func, select, tuple_
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import Session

from ticket_agent.base.logs import log_event
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.bulk import insert_packed, pack
from ticket_agent.storage.database import Database, RowsLocked, short_lock_timeout
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket
from ticket_agent.tickets import transitions
from ticket_agent.tickets.incoming import ConversationKey, EarlierMessage, IncomingMessage, Submission
from ticket_agent.tickets.search import adding_words, packed_words

log = logging.getLogger(__name__)

_keys, _customers, _conversations = (
    bindparam(name, type_=ARRAY(Text)) for name in ("keys", "customers", "conversations")
)
_DELIVERED = (
    select(Message.submitter, Message.delivery_key, Ticket.id, Message.fingerprint)
    .add_columns(Ticket.customer_key, Ticket.conversation, Message.text)
    .join(Ticket)
    .where(Message.delivery_key == any_(_keys))
)
_threads = select(func.unnest(_customers), func.unnest(_conversations))
_unseen = select(
    (
        ~exists().where(Message.delivery_key == any_(_keys))
        & ~exists().where(tuple_(Ticket.customer_key, Ticket.conversation).in_(_threads))
    ).label("all_new")
).cte()
_ALL_NEW = select(_unseen.c.all_new).scalar_subquery()
_MESSAGE_COLUMNS = (
    *("ticket_id", "revision", "author", "text", "writer", "writer_key", "verified_by"),
    *("delivery_key", "submitter", "fingerprint", "caution"),
)
# A whole batch in one statement. It stores nothing, and says so, if it has seen one of the given keys or conversations.
_STORE = select(_ALL_NEW).add_cte(
    insert_packed(
        Ticket, ["id", "channel", "customer_key", "customer", "verified", "conversation", "subject", "route"], _ALL_NEW
    ).cte(),
    insert_packed(Message, _MESSAGE_COLUMNS, _ALL_NEW).cte(),
    insert_packed(Run, ["ticket_id", "revision", "queue"], _ALL_NEW).cte(),
    adding_words(_ALL_NEW).cte(),
)

# By submitter and key.
Delivered = dict[tuple[str, str | None], EarlierMessage]


@dataclass(frozen=True)
class Receipt:
    ticket_id: UUID
    # The delivery key was seen before with another message, and this one was not stored.
    key_reused: bool = False


class Intake:
    """Accepts concurrent messages in batches. One whose ticket is locked steps aside, so that the others get in."""

    def __init__(self, database: Database) -> None:
        self._at_once = Batcher(partial(accept, database, patient=False))
        self._when_free = Batcher(partial(accept, database))

    async def __call__(self, submission: Submission) -> Receipt:
        try:
            return await self._at_once(submission)
        except RowsLocked:
            return await self._when_free(submission)


def accept(database: Database, submissions: Sequence[Submission], *, patient: bool = True) -> list[Receipt]:
    def store_all(session: Session) -> list[Receipt]:
        with nullcontext() if patient else short_lock_timeout(session):
            return store(session, submissions)

    receipts = _store_if_all_new(database, submissions) or database.retrying(store_all)
    for receipt, submission in zip(receipts, submissions, strict=True):
        log_event(log, "message accepted", ticket=receipt.ticket_id, channel=submission.channel)
    return receipts


def store(session: Session, submissions: Sequence[Submission]) -> list[Receipt]:
    conversations = _lock_conversations(session, submissions)

    def continued(submission: Submission) -> Ticket | None:
        if ticket := conversations.get(submission.thread):
            _continue_ticket(session, ticket, submission)
        return ticket

    rows, receipts = _rows_for(submissions, _earlier_deliveries(session, submissions), continued)
    session.connection().execute(_STORE, rows | _names_of([]))
    return receipts


def _store_if_all_new(database: Database, submissions: Sequence[Submission]) -> list[Receipt] | None:
    """The usual case needs no lock and no transaction. Whatever gets in its way is left to `store`."""
    rows, receipts = _rows_for(submissions, {}, lambda _: None)

    def attempt() -> bool:
        with database.direct.connect() as connection:
            return bool(connection.scalar(_STORE, rows | _names_of(submissions)))

    try:
        stored = attempt()
    except DBAPIError:
        # It may be committed, or still be running, with only its answer lost. Of two with the same ids, one fails.
        with suppress(IntegrityError):
            attempt()
        with database.reading() as session:
            stored = session.get(Ticket, receipts[0].ticket_id) is not None
    return receipts if stored else None


def _names_of(submissions: Sequence[Submission]) -> dict[str, list[str]]:
    threads = [
        (one.customer_key, one.message.conversation) for one in submissions if one.message.conversation is not None
    ]
    return {
        "keys": [one.delivery_key for one in submissions if one.delivery_key is not None],
        "customers": [customer for customer, _ in threads],
        "conversations": [conversation for _, conversation in threads],
    }


def _rows_for(
    submissions: Sequence[Submission], delivered: Delivered, continued: Callable[[Submission], Ticket | None]
) -> tuple[dict[str, Any], list[Receipt]]:
    opening: dict[ConversationKey, UUID] = {}
    tickets: list[dict[str, Any]] = []
    messages: list[dict[str, Any]] = []
    texts: list[tuple[UUID, str]] = []
    receipts = []
    for submission in submissions:
        key = submission.delivery_key
        if earlier := delivered.get((submission.submitter, key)) or delivered.get(("", key)):
            receipts.append(Receipt(earlier.ticket_id, key_reused=not submission.repeats(earlier)))
            continue
        if ticket := continued(submission):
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
                "writer": (submission.writer or submission.message.customer).stored,
                "writer_key": submission.writer_key,
                "verified_by": submission.verifier,
                "delivery_key": key,
                "submitter": submission.submitter,
                "fingerprint": submission.fingerprint,
                "caution": submission.caution,
            }
        )
        texts.append((ticket_id, searchable(submission.message)))
        if key is not None:
            delivered[submission.submitter, key] = EarlierMessage(ticket_id, submission.fingerprint, submission.content)
        receipts.append(Receipt(ticket_id))
    runs = [{"ticket_id": ticket["id"], "revision": 1, "queue": "tickets"} for ticket in tickets]
    rows = {"tickets": pack(tickets), "messages": pack(messages), "runs": pack(runs)}
    return rows | packed_words(texts), receipts


def searchable(message: IncomingMessage) -> str:
    customer = message.customer
    return " ".join(filter(None, [customer.id, customer.email, customer.name, message.subject, message.text]))


def _lock_conversations(session: Session, submissions: Sequence[Submission]) -> dict[ConversationKey, Ticket]:
    threads = [submission.thread for submission in submissions if submission.message.conversation is not None]
    if not threads:
        return {}
    tickets = transitions.lock_tickets(session, tuple_(Ticket.customer_key, Ticket.conversation).in_(threads))
    return {(ticket.customer_key, ticket.conversation): ticket for ticket in tickets}


def _earlier_deliveries(session: Session, submissions: Sequence[Submission]) -> Delivered:
    rows = session.connection().execute(_DELIVERED, {"keys": _names_of(submissions)["keys"]})
    return {
        (submitter, key): EarlierMessage(ticket_id, fingerprint, (customer, conversation, text))
        for submitter, key, ticket_id, fingerprint, customer, conversation, text in rows
    }


def new_ticket(ticket_id: UUID, submission: Submission) -> dict[str, Any]:
    message = submission.message
    return {
        "id": ticket_id,
        "channel": submission.channel,
        "customer_key": submission.customer_key,
        "customer": message.customer.stored,
        "verified": submission.verifies_requester,
        "conversation": message.conversation,
        "subject": message.subject or "",
        "route": submission.route,
    }


def _continue_ticket(session: Session, ticket: Ticket, submission: Submission) -> None:
    ticket.customer = ticket.customer | submission.message.customer.stored
    ticket.verified = submission.verifies_requester
    ticket.subject = ticket.subject or submission.message.subject or ""
    ticket.route = submission.route or ticket.route
    transitions.customer_wrote(session, ticket)
