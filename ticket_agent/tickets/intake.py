"""Intake: a customer's message and the run that will answer it are committed together, or not at all."""

import logging
from collections.abc import Sequence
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
from ticket_agent.tickets.incoming import ConversationKey, EarlierMessage, Submission
from ticket_agent.tickets.search import adding_words, packed_words

log = logging.getLogger(__name__)


def accept(database: Database, submissions: Sequence[Submission], *, wait_for_locks: bool = True) -> list[IntakeResult]:
    """Commits a batch of messages with the runs that will answer them, and returns a result for each message."""
    # Usually every message opens a new ticket. One statement then stores the batch, without locks.
    results = _store_if_all_new(database, submissions)
    if results is None:
        # Some message is a repeat or continues a conversation, and that takes a transaction.
        results = database.retrying(partial(store, submissions=submissions, wait_for_locks=wait_for_locks))
    for result, submission in zip(results, submissions, strict=True):
        log_event(log, "message accepted", ticket=result.ticket_id, channel=submission.channel)
    return results


def store(session: Session, submissions: Sequence[Submission], *, wait_for_locks: bool = True) -> list[IntakeResult]:
    """Stores messages in the caller's transaction. Each is a repeat, continues a ticket, or opens one."""
    with nullcontext() if wait_for_locks else short_lock_timeout(session):
        tickets = _lock_conversations(session, submissions)
        batch = _Batch(_earlier_messages(session, submissions))
        for submission in submissions:
            if batch.acknowledge_repeat(submission):
                continue
            if ticket := tickets.get(submission.conversation_key):
                _continue_ticket(session, ticket, submission)
                batch.add_message(submission, ticket.id, ticket.revision)
            else:
                batch.open_ticket(submission)
        session.connection().execute(_STORE, batch.packed() | _keys_of([]))
    return batch.results


@dataclass(frozen=True)
class IntakeResult:
    ticket_id: UUID
    # The delivery key had been used for a different message, so this message was not stored.
    key_reused: bool = False


class Intake:
    """Gathers concurrent messages into batches. A batch that meets a locked ticket waits aside, holding up no other."""

    def __init__(self, database: Database) -> None:
        self._at_once = Batcher(partial(accept, database, wait_for_locks=False))
        self._when_free = Batcher(partial(accept, database))

    async def __call__(self, submission: Submission) -> IntakeResult:
        try:
            return await self._at_once(submission)
        except RowsLocked:
            return await self._when_free(submission)


def _store_if_all_new(database: Database, submissions: Sequence[Submission]) -> list[IntakeResult] | None:
    """Stores nothing, and returns None, if the database already has one of the delivery keys or conversations."""
    batch = _Batch({})
    for submission in submissions:
        if not batch.acknowledge_repeat(submission):
            batch.open_ticket(submission)

    def attempt() -> bool:
        with database.direct.connect() as connection:
            return bool(connection.scalar(_STORE, batch.packed() | _keys_of(submissions)))

    try:
        stored = attempt()
    except DBAPIError:
        # The statement may have committed, or may still be running, with only its answer lost. A second attempt has
        # the same ticket ids, so at most one of the two succeeds. After it, a read gives the final outcome.
        with suppress(IntegrityError):
            attempt()
        with database.reading() as session:
            stored = session.get(Ticket, batch.results[0].ticket_id) is not None
    return batch.results if stored else None


def _lock_conversations(session: Session, submissions: Sequence[Submission]) -> dict[ConversationKey, Ticket]:
    keys = [one.conversation_key for one in submissions if one.message.conversation is not None]
    tickets = transitions.lock_tickets(session, _CONVERSATION.in_(keys)) if keys else []
    return {(ticket.customer_key, ticket.conversation): ticket for ticket in tickets}


def _earlier_messages(session: Session, submissions: Sequence[Submission]) -> EarlierMessages:
    rows = session.connection().execute(_DELIVERED, {"keys": _keys_of(submissions)["keys"]})
    return {
        (submitter, key): EarlierMessage(ticket_id, fingerprint, (customer, conversation, text))
        for submitter, key, ticket_id, fingerprint, customer, conversation, text in rows
    }


def _continue_ticket(session: Session, ticket: Ticket, submission: Submission) -> None:
    ticket.customer = ticket.customer | submission.message.customer.stored
    ticket.verified = submission.verifies_requester
    ticket.subject = ticket.subject or submission.message.subject or ""
    ticket.route = submission.route or ticket.route
    transitions.customer_wrote(session, ticket)


class _Batch:
    """Collects the rows that `_STORE` inserts, and a result for each submission."""

    def __init__(self, earlier: EarlierMessages) -> None:
        self.results: list[IntakeResult] = []
        self._earlier = earlier
        self._opened: dict[ConversationKey, UUID] = {}
        self._tickets: list[dict[str, Any]] = []
        self._messages: list[dict[str, Any]] = []
        self._texts: list[tuple[UUID, str]] = []

    def acknowledge_repeat(self, submission: Submission) -> bool:
        """Returns whether the delivery key was seen before. If so, the result names the earlier message's ticket."""
        key = submission.delivery_key
        if earlier := self._earlier.get((submission.submitter, key)) or self._earlier.get(("", key)):
            self.results.append(IntakeResult(earlier.ticket_id, key_reused=not submission.repeats(earlier)))
        return earlier is not None

    def open_ticket(self, submission: Submission) -> None:
        """Messages of one new conversation share the ticket that the first of them opens."""
        if (ticket_id := self._opened.get(submission.conversation_key)) is None:
            ticket_id = uuid4()
            self._tickets.append(submission.ticket_row(ticket_id))
            if submission.message.conversation is not None:
                self._opened[submission.conversation_key] = ticket_id
        self.add_message(submission, ticket_id, revision=1)

    def add_message(self, submission: Submission, ticket_id: UUID, revision: int) -> None:
        self._messages.append(submission.message_row(ticket_id, revision))
        self._texts.append((ticket_id, submission.message.searchable_text))
        if (key := submission.delivery_key) is not None:
            earlier = EarlierMessage(ticket_id, submission.fingerprint, submission.content)
            self._earlier[submission.submitter, key] = earlier
        self.results.append(IntakeResult(ticket_id))

    def packed(self) -> dict[str, str]:
        runs = [{"ticket_id": ticket["id"], "revision": 1, "queue": "tickets"} for ticket in self._tickets]
        rows = {"tickets": pack(self._tickets), "messages": pack(self._messages), "runs": pack(runs)}
        return rows | packed_words(self._texts)


def _keys_of(submissions: Sequence[Submission]) -> dict[str, list[str]]:
    """The delivery keys and conversations that must all be new for `_STORE` to store anything."""
    return {
        "keys": [one.delivery_key for one in submissions if one.delivery_key is not None],
        "customers": [one.customer_key for one in submissions if one.message.conversation is not None],
        "conversations": [one.message.conversation for one in submissions if one.message.conversation is not None],
    }


# By submitter and delivery key.
type EarlierMessages = dict[tuple[str, str | None], EarlierMessage]

_keys, _customers, _conversations = (
    bindparam(name, type_=ARRAY(Text)) for name in ("keys", "customers", "conversations")
)
_DELIVERED = (
    select(Message.submitter, Message.delivery_key, Ticket.id, Message.fingerprint)
    .add_columns(Ticket.customer_key, Ticket.conversation, Message.text)
    .join(Ticket)
    .where(Message.delivery_key == any_(_keys))
)
_CONVERSATION = tuple_(Ticket.customer_key, Ticket.conversation)
_has_key = exists().where(Message.delivery_key == any_(_keys))
_has_conversation = exists().where(_CONVERSATION.in_(select(func.unnest(_customers), func.unnest(_conversations))))
_unseen = select((~_has_key & ~_has_conversation).label("all_new")).cte()
_ALL_NEW = select(_unseen.c.all_new).scalar_subquery()
_MESSAGE_COLUMNS = (
    *("ticket_id", "revision", "author", "text", "writer", "writer_key", "verified_by"),
    *("delivery_key", "submitter", "fingerprint", "caution"),
)
# Stores a whole batch. It stores nothing, and returns false, if one of the given keys or conversations exists.
_STORE = select(_ALL_NEW).add_cte(
    insert_packed(
        Ticket, ["id", "channel", "customer_key", "customer", "verified", "conversation", "subject", "route"], _ALL_NEW
    ).cte(),
    insert_packed(Message, _MESSAGE_COLUMNS, _ALL_NEW).cte(),
    insert_packed(Run, ["ticket_id", "revision", "queue"], _ALL_NEW).cte(),
    adding_words(_ALL_NEW).cte(),
)
