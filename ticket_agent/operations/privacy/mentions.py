"""Removing an erased address from other customers' mail tickets, on which it was a recipient."""

import re
from collections.abc import Collection
from typing import Any
from uuid import UUID

from sqlalchemy import column, func, select, table, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from ticket_agent.base.reasons import Why
from ticket_agent.operations.privacy.customers import mentions_any
from ticket_agent.storage.models.base import Base
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import Fork
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets import transitions
from ticket_agent.tickets.outbox.cancellation import lock_pending
from ticket_agent.tickets.outbox.undelivered import abandon
from ticket_agent.workflow.graph.checkpoints import SERIALIZER

# These fields hold other people's words and identities, so they are kept even if they name the address.
KEPT_FIELDS = {"text", "customer", "writer"}


def remove_mentions(session: Session, tickets: Collection[Ticket], address: str) -> None:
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
