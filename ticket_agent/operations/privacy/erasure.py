"""Deleting a customer's tickets for good.

An erased customer's address is also removed from other customers' mail tickets, on which it was a recipient.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import column, delete, func, select, table, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.operations.privacy.customers import CustomerData, find_customer_data, mentions_any, was_recipient
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.models.audit import NAMING_ADDRESSES, AuditEvent
from ticket_agent.storage.models.autonomy import Review
from ticket_agent.storage.models.base import Base
from ticket_agent.storage.models.channels import ChannelHealth
from ticket_agent.storage.models.console import Receipt
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import BacktestCase, Fork
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Message, Ticket, TicketWords
from ticket_agent.storage.models.triage import ERASED, ClassifierVersion, Example
from ticket_agent.tickets import transitions
from ticket_agent.tickets.incoming import Customer
from ticket_agent.tickets.outbox.cancellation import lock_pending
from ticket_agent.tickets.outbox.undelivered import abandon
from ticket_agent.tickets.search import index_texts
from ticket_agent.workflow.graph.checkpoints import SERIALIZER

CHECKPOINT_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
# These fields hold other people's words and identities, so they are kept even if they name the address.
KEPT_FIELDS = {"text", "customer", "writer"}


def erase_customer(database: Database, actor: Actor, customer: Customer) -> CustomerData:
    """Erase the customer in one transaction, which is retried after a deadlock."""
    return database.retrying(lambda session: erase(session, actor, customer))


def erase(session: Session, actor: Actor, customer: Customer) -> CustomerData:
    actor.require("admin")
    found = find_customer_data(session, customer)
    locked = transitions.lock_by_id(session, [*found.tickets, *found.guest_messages.values()])
    # Training examples that were imported from a file name no customer, so they are matched by their text.
    texts = select(Message.text).where(Message.ticket_id.in_(found.tickets), Message.author == "customer")
    from_customer = Example.ticket_id.in_(locked) | (Example.ticket_id.is_(None) & Example.text.in_(texts))
    delete_examples = delete(Example).where(from_customer | mentions_any(Example.text, found.own_addresses))
    deleted_examples = session.scalars(delete_examples.returning(Example.id)).all()
    session.execute(delete(Message).where(Message.id.in_(found.guest_messages)))
    shared = set(found.guest_messages.values()) & locked.keys()
    # If staff made someone else the requester of a mail that this customer forwarded, that ticket now has no customer
    # message left, and is deleted too.
    with_messages = select(Message.ticket_id).where(Message.ticket_id.in_(shared), Message.author == "customer")
    kept = set(session.scalars(with_messages))
    delete_tickets(session, [*found.tickets, *(shared - kept)])
    for ticket_id in kept:
        rebuild_from_messages(session, locked[ticket_id])
    for address in found.own_addresses:
        mentioning = transitions.lock_tickets(session, was_recipient(session, address) | Ticket.id.in_(kept))
        _remove_mentions(session, mentioning, address)
    _remove_from_settings(session, found)
    if deleted_examples:
        session.execute(update(Installation).values(erasures=Installation.erasures + 1))
        # The classifier's weights hold words from the examples. The next process that needs it trains a new one.
        session.execute(update(ClassifierVersion).values(weights=None, examples_digest=ERASED, training_seconds=0))
    audit.record(session, "customer_erased", actor=actor.name, count=len(found.tickets))
    announce_change(session)
    return found


def delete_tickets(session: Session, ids: Sequence[UUID]) -> None:
    """Foreign keys cascade to every table that `_delete_derived` does not cover."""
    _delete_derived(session, ids)
    session.execute(delete(Ticket).where(Ticket.id.in_(ids)), execution_options={"synchronize_session": False})


def _delete_derived(session: Session, ids: Collection[UUID]) -> None:
    forks = session.scalars(delete(Fork).where(Fork.ticket_id.in_(ids)).returning(Fork.id)).all()
    threads = [str(thread) for thread in (*ids, *forks)]
    for name in CHECKPOINT_TABLES:
        stored = table(name, column("thread_id"))
        session.execute(delete(stored).where(stored.c.thread_id.in_(threads)))
    session.execute(delete(Example).where(Example.ticket_id.in_(ids)))


def rebuild_from_messages(session: Session, ticket: Ticket) -> None:
    """Drop all that was derived from a ticket's deleted messages, and redraft the ticket if it is open."""
    _delete_derived(session, [ticket.id])
    for made in (Review, BacktestCase, TicketWords):
        session.execute(delete(made).where(made.ticket_id == ticket.id))
    texts = session.scalars(select(Message.text).filter_by(ticket_id=ticket.id)).all()
    index_texts(session, [(ticket.id, text) for text in (*ticket.customer.values(), ticket.subject, *texts)])
    session.execute(update(OutboxItem).filter_by(ticket_id=ticket.id).values(checkpoint_id=None))
    # A decision's audit event holds the training example that it replaced, for undo, which may quote the message.
    decisions = update(AuditEvent).filter_by(ticket_id=ticket.id, kind="decision")
    session.execute(decisions.values(detail=AuditEvent.detail.delete_path(["effects", "example"])))
    ticket.checkpoint_id = None
    if ticket.status in ("queued", "review"):
        transitions.void_answers(session, ticket, Why.MESSAGE_ERASED())
        ticket.needs_person = True
        transitions.start_over(session, ticket)


def _remove_from_settings(session: Session, found: CustomerData) -> None:
    """Remove the customer's addresses from the rows that belong to no ticket."""
    addresses = found.addresses
    session.execute(delete(Rule).where(Rule.id.in_(found.rules)))
    about_rules = NAMING_ADDRESSES, AuditEvent.ticket_id.is_(None)
    session.execute(delete(AuditEvent).where(*about_rules, mentions_any(AuditEvent.detail, addresses)))
    session.execute(update(ChannelHealth).where(mentions_any(ChannelHealth.error, addresses)).values(error="(erased)"))
    # A receipt's redirect may be a search for this customer, by any of their details.
    session.execute(update(Receipt).where(Receipt.answer["path"].as_string().contains("search=")).values(answer=None))


def _remove_mentions(session: Session, tickets: Collection[Ticket], address: str) -> None:
    """The caller must hold the tickets' row locks."""
    for ticket in tickets:
        _stop_replies(session, ticket, address)
    session.flush()
    ids = [ticket.id for ticket in tickets]
    _rewrite_rows(session, ids, address)
    _rewrite_checkpoints(session, [*ids, *session.scalars(select(Fork.id).where(Fork.ticket_id.in_(ids)))], address)
    session.expire_all()


def _stop_replies(session: Session, ticket: Ticket, address: str) -> None:
    """Return to review any reply to the address. A reply in the outbox that only has it in Cc is sent without it."""
    if session.scalar(select(Run.ticket_id).where(Run.ticket_id == ticket.id, mentions_any(Run.decision, [address]))):
        # A worker may have read this decision already, so changing the stored one would not be enough.
        transitions.void_answers(session, ticket, Why.RECIPIENTS_CHANGED())
        transitions.start_over(session, ticket)
    for item in lock_pending(session, [ticket.id], OutboxItem.payload["recipients"]["to"].astext == address):
        abandon(session, ticket, item, Why.RECIPIENTS_CHANGED())


def _rewrite_rows(session: Session, ids: Collection[UUID], address: str) -> None:
    """Search each JSON column of every table with a `ticket_id`, so that a table added later is covered too."""
    for stored in Base.metadata.tables.values():
        ticket_id = stored.c.id if stored.name == "tickets" else stored.c.get("ticket_id")
        if ticket_id is None:
            continue
        for field in stored.c:
            if field.name not in KEPT_FIELDS and (isinstance(field.type, JSONB) or field.name == "last_error"):
                mentioning = select(field, *stored.primary_key).where(
                    ticket_id.in_(ids), mentions_any(field, [address])
                )
                for value, *key in session.execute(mentioning).all():
                    row = (part == stored_value for part, stored_value in zip(stored.primary_key, key, strict=True))
                    session.execute(update(stored).where(*row).values({field: _without(value, address)}))


def _rewrite_checkpoints(session: Session, threads: Collection[UUID], address: str) -> None:
    """Checkpoints are rewritten instead of deleted, because the tickets' history and recalls still need them."""
    for name in ("checkpoint_blobs", "checkpoint_writes"):
        stored = table(name, column("thread_id"), column("type"), column("blob"))
        in_threads = stored.c.thread_id.in_(map(str, threads))
        mentioning = select(stored.c.type, stored.c.blob).where(
            in_threads, func.pg_catalog.position(stored.c.blob, address.encode()) > 0
        )
        for kind, blob in session.execute(mentioning.distinct()).all():
            new_kind, new = SERIALIZER.dumps_typed(_without(SERIALIZER.loads_typed((kind, blob)), address))
            session.execute(update(stored).where(in_threads, stored.c.blob == blob).values(type=new_kind, blob=new))


def _without(value: Any, address: str) -> Any:
    """Return the value with the address dropped from its lists, and replaced by "(erased)" in its strings."""
    match value:
        case dict():
            return {key: inner if key in KEPT_FIELDS else _without(inner, address) for key, inner in value.items()}
        case list():
            return [_without(inner, address) for inner in value if inner != address]
        case str():
            return re.sub(rf"(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", "(erased)", value, flags=re.IGNORECASE)
    return value
