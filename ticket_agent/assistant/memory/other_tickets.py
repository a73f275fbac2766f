"""Finds messages on the same customer's other tickets, by meaning and recency, and lets staff exclude them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
from sqlalchemy import ARRAY, ColumnElement, DateTime, Row, Text, Uuid, bindparam, case, func, literal, select, true
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.assistant.memory.summary import gist_of
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.masking import mask
from ticket_agent.base.text.question import Question
from ticket_agent.base.text.sentences import without_identifiers
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.memory import Memory
from ticket_agent.storage.models.tickets import Author, Message, Ticket

MOST_TICKETS, MOST_MESSAGES = 50, 200
# Encoding a message takes a few milliseconds, so a long history is encoded over several runs, newest first.
ENCODED_AT_ONCE = 40
MOST_RESULTS = 3
LONGEST_GIST = 400
# A message is relevant from this cosine similarity. A new message gets the bonus, which halves every two weeks.
RELEVANT, RECENCY_BONUS, HALF_LIFE_DAYS = 0.45, 0.15, 14

# "As I told you last week" names no subject, so after such a phrase the latest ticket counts whatever it was about.
_REFERS_BACK = re.compile(
    r"\b(?:as i (?:\w+ )?(?:told|said|wrote|mentioned|explained)|(?:i|you) (?:already )?(?:told|wrote to|promised)"
    r"|(?:last|previous|earlier|other) (?:time|ticket|message|e-?mail|conversation|chat)"
    r"|wie (?:bereits |schon )?(?:gesagt|geschrieben)|comme (?:je vous l'ai |déjà )dit|como (?:ya )?(?:les? )?dije)\b"
    r"|上次|之前(?:说|提|问|联系)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PastMessage:
    message_id: int
    author: Author
    gist: str
    created_at: datetime


@dataclass(frozen=True)
class MemoryQuery:
    customer_key: str
    ticket_id: UUID
    question: Question
    # The full text of the customer's unanswered messages.
    words: str
    # For a replay, the time after which messages are ignored.
    until: datetime | None


# The gist and the vector of each message, by its id.
type Encoded = dict[int, tuple[str, bytes]]

_queries = (
    func.unnest(
        bindparam("keys", type_=ARRAY(Text)),
        bindparam("tickets", type_=ARRAY(Uuid)),
        bindparam("cutoffs", type_=ARRAY(DateTime(timezone=True))),
    )
    .table_valued("customer_key", "ticket_id", "until", with_ordinality="place")
    .render_derived()
)
_cutoff = func.coalesce(_queries.c.until, func.now(), type_=DateTime(timezone=True))
_other_tickets = (
    select(Ticket.id, Ticket.customer_key, Ticket.verified)
    .where(Ticket.customer_key == _queries.c.customer_key, Ticket.id != _queries.c.ticket_id, ~Ticket.spam)
    .order_by(Ticket.number.desc())
    .limit(MOST_TICKETS)
    .correlate(_queries)
    .lateral()
)
# A message counts only if the customer verifiably wrote it, or support wrote it on a ticket that is verified.
_is_verified = case(
    (
        Message.author == "customer",
        (Message.writer_key == _other_tickets.c.customer_key) & Message.verified_by.is_not(None),
    ),
    else_=_other_tickets.c.verified,
)
_past_messages = (
    select(Message.id, Message.ticket_id, Message.author, Message.created_at)
    .add_columns(Memory.gist, Memory.vector, Memory.encoder, (_cutoff - Message.created_at).label("age"))
    .select_from(_other_tickets)
    .join(Message, Message.ticket_id == _other_tickets.c.id)
    .outerjoin(Memory)
    .where(Message.kind == "message", _is_verified, Message.created_at <= _cutoff, Memory.forgotten.is_not(True))
    .order_by(Message.created_at.desc(), Message.id.desc())
    .limit(MOST_MESSAGES)
    .correlate(_queries)
    .lateral()
)
_HISTORIES = (
    select(_queries.c.place, _past_messages)
    .select_from(_queries)
    .join(_past_messages, true())
    .order_by(_past_messages.c.created_at.desc(), _past_messages.c.id.desc())
)


def search_memory(database: Database, encoder: Encoder, queries: Sequence[MemoryQuery]) -> list[list[PastMessage]]:
    """Returns the most relevant past messages for each query, oldest first."""
    parameters = {
        "keys": [query.customer_key for query in queries],
        "tickets": [query.ticket_id for query in queries],
        "cutoffs": [query.until for query in queries],
    }
    histories: list[list[Row[Any]]] = [[] for _ in queries]
    with database.reading() as session:
        for row in session.connection().execute(_HISTORIES, parameters):
            histories[row.place - 1].append(row)
    missing = [[row.id for row in rows if row.encoder != encoder.name][:ENCODED_AT_ONCE] for rows in histories]
    encoded = _encode(database, encoder, [*chain(*missing)])
    encoded |= {row.id: (row.gist, row.vector) for row in chain(*histories) if row.encoder == encoder.name}
    return [_most_relevant(query, rows, encoded) for query, rows in zip(queries, histories, strict=True)]


def _most_relevant(query: MemoryQuery, rows: Sequence[Row[Any]], encoded: Encoded) -> list[PastMessage]:
    latest = rows[0].ticket_id if rows and _REFERS_BACK.search(query.words[:4000]) else None
    scored = []
    for row in (row for row in rows if row.id in encoded):
        gist, vector = encoded[row.id]
        score = float(np.frombuffer(vector, np.float16) @ query.question.vector)
        score += RECENCY_BONUS * 0.5 ** (row.age.total_seconds() / 86400 / HALF_LIFE_DAYS)
        if gist and (score >= RELEVANT or row.ticket_id == latest):
            found = PastMessage(row.id, row.author, gist, row.created_at)
            scored.append((score + RELEVANT * (row.ticket_id == latest), found))
    best = {found.gist: found for _, found in sorted(scored, key=lambda pair: pair[0])[-MOST_RESULTS:]}
    return sorted(best.values(), key=lambda found: (found.created_at, found.message_id))


def _encode(database: Database, encoder: Encoder, ids: Sequence[int]) -> Encoded:
    """Computes each message's gist and vector, and stores them for later searches."""
    if not ids:
        return {}
    with database.reading() as session:
        texts = session.execute(select(Message.id, func.left(Message.text, 8000)).where(Message.id.in_(ids))).all()
    gists = {message_id: gist_of(mask(text), LONGEST_GIST) for message_id, text in texts}
    if not gists:
        return {}
    vectors = encoder.encode([without_identifiers(gist) or "…" for gist in gists.values()])
    encoded = {
        message_id: (gist, vector.astype(np.float16).tobytes())
        for (message_id, gist), vector in zip(gists.items(), vectors, strict=True)
    }
    row = insert(Memory)
    upsert = row.on_conflict_do_update(
        index_elements=[Memory.message_id],
        set_={name: row.excluded[name] for name in ("gist", "encoder", "vector")},
        where=~Memory.forgotten,
    )
    with database.transaction() as session:
        # Store only the messages that have not been erased in the meantime, and lock them against erasure.
        existing = select(Message.id).where(Message.id.in_(ids)).order_by(Message.id)
        kept = session.scalars(existing.with_for_update(read=True, key_share=True)).all()
        if rows := [{"message_id": key, "gist": encoded[key][0], "vector": encoded[key][1]} for key in kept]:
            session.connection().execute(upsert.values(encoder=encoder.name), rows)
    return encoded


def forget_messages(session: Session, condition: ColumnElement[bool]) -> None:
    """Keeps the matching messages out of the drafts on every other ticket."""
    empty = {"gist": "", "encoder": "", "vector": b"", "forgotten": True}
    rows = insert(Memory).from_select(
        ["message_id", *empty], select(Message.id, *map(literal, empty.values())).where(condition)
    )
    session.execute(rows.on_conflict_do_update(index_elements=[Memory.message_id], set_=empty))
