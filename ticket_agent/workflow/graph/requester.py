"""Who a ticket's requester is, and what is known about them from outside the thread.

None of this is in the graph's state, so no ticket text, model output or fork edit can name another customer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.other_tickets import MemoryQuery, PastMessage, search_memory
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Lookup
from ticket_agent.tickets.actions.history import PastAction, past_actions

MOST_STAFF_LOOKUPS = 3


@dataclass(frozen=True)
class Requester:
    ticket_id: UUID
    key: str
    customer: Mapping[str, str]
    # Anyone could be writing in an unverified requester's name, so they get no memory and no look-ups.
    verified: bool
    # False only for a customer's very first message, so that it can skip the queries for their background.
    has_past: bool = True
    # A replay sees only what happened before `until`, and reuses the look-ups `recorded` by the original run.
    until: datetime | None = None
    recorded: Sequence[Lookup] = ()
    may_look_up: bool = True


@dataclass(frozen=True)
class Background:
    past_messages: list[PastMessage] = field(default_factory=list)
    past_actions: list[PastAction] = field(default_factory=list)
    # What staff have looked up since the customer last wrote.
    lookups: list[Lookup] = field(default_factory=list)


def read_backgrounds(
    database: Database, encoder: Encoder, asked: Sequence[tuple[Requester, Question, str]]
) -> list[Background]:
    requesters = [requester for requester, _, _ in asked]
    queries = [MemoryQuery(one.key, one.ticket_id, question, words, one.until) for one, question, words in asked]
    # Few requesters have actions or staff look-ups, so one query each finds out which of the batch do.
    with_actions = select(OutboxItem.customer_key).where(OutboxItem.customer_key.in_([one.key for one in requesters]))
    ticket_ids = [one.ticket_id for one in requesters]
    with_lookups = select(AuditEvent.ticket_id).where(
        AuditEvent.kind == "looked_up", AuditEvent.ticket_id.in_(ticket_ids)
    )
    with database.reading() as session:
        acted_for, looked_up = set(session.scalars(with_actions)), set(session.scalars(with_lookups))
        actions = [past_actions(session, one.key, one.until) if one.key in acted_for else [] for one in requesters]
        lookups = [_staff_lookups(session, one) if one.ticket_id in looked_up else [] for one in requesters]
    return list(map(Background, search_memory(database, encoder, queries), actions, lookups, strict=True))


def _staff_lookups(session: Session, requester: Requester) -> list[Lookup]:
    if requester.until:
        return []
    query = (
        select(AuditEvent.detail["lookup"])
        .join(Ticket)
        .where(AuditEvent.ticket_id == requester.ticket_id, AuditEvent.kind == "looked_up")
        .where(AuditEvent.detail["customer"].as_string() == requester.key)
        .where(AuditEvent.detail["asked"].as_integer() == Ticket.asked_revision)
        .order_by(AuditEvent.id.desc())
        .limit(MOST_STAFF_LOOKUPS)
    )
    return [one for one in session.scalars(query) if not one["error"]]
