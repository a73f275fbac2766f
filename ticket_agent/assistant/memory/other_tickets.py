"""Finding what the same customer said and was told on their other tickets, by meaning and by recency."""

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
# Reading a message costs a few milliseconds, so a long history is read over several runs, newest first.
READ_AT_ONCE = 40
MOST_RECOLLECTIONS = 3
LONGEST_GIST = 400
# A cosine. What is new counts this much more, and half of that after a fortnight.
RELEVANT, RECENCY_BONUS, HALF_LIFE_DAYS = 0.45, 0.15, 14

# "As I told you last week" says nothing of its subject, so there the latest ticket counts whatever it was about.
_POINTS_BACK = re.compile(
    r"\b(?:as i (?:\w+ )?(?:told|said|wrote|mentioned|explained)|(?:i|you) (?:already )?(?:told|wrote to|promised)"
    r"|(?:last|previous|earlier|other) (?:time|ticket|message|e-?mail|conversation|chat)"
    r"|wie (?:bereits |schon )?(?:gesagt|geschrieben)|comme (?:je vous l'ai |déjà )dit|como (?:ya )?(?:les? )?dije)\b"
    r"|上次|之前(?:说|提|问|联系)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PastMessage:
    message_id: int
    ticket_id: UUID
    ticket_number: int
    author: Author
    gist: str
    created_at: datetime


@dataclass(frozen=True)
class MemoryQuery:
    customer_key: str
    ticket_id: UUID
    question: Question
    # All that the customer has just written.
    words: str
    until: datetime | None


Read = dict[int, tuple[str, bytes]]

_cues = (
    func.unnest(
        bindparam("keys", type_=ARRAY(Text)),
        bindparam("tickets", type_=ARRAY(Uuid)),
        bindparam("moments", type_=ARRAY(DateTime(timezone=True))),
    )
    .table_valued("customer_key", "ticket_id", "until", with_ordinality="place")
    .render_derived()
)
_moment = func.coalesce(_cues.c.until, func.now(), type_=DateTime(timezone=True))
_their_tickets = (
    select(Ticket.id, Ticket.number, Ticket.customer_key, Ticket.verified)
    .where(Ticket.customer_key == _cues.c.customer_key, Ticket.id != _cues.c.ticket_id, ~Ticket.spam)
    .order_by(Ticket.number.desc())
    .limit(MOST_TICKETS)
    .correlate(_cues)
    .lateral()
)
# What they are known to have written themselves, and what support said where it was known to be talking to them.
_is_theirs = case(
    (
        Message.author == "customer",
        (Message.writer_key == _their_tickets.c.customer_key) & Message.verified_by.is_not(None),
    ),
    else_=_their_tickets.c.verified,
)
_their_messages = (
    select(Message.id, Message.ticket_id, _their_tickets.c.number, Message.author, Message.created_at)
    .add_columns(Memory.gist, Memory.vector, Memory.encoder, (_moment - Message.created_at).label("age"))
    .select_from(_their_tickets)
    .join(Message, Message.ticket_id == _their_tickets.c.id)
    .outerjoin(Memory)
    .where(Message.kind == "message", _is_theirs, Message.created_at <= _moment, Memory.forgotten.is_not(True))
    .order_by(Message.created_at.desc(), Message.id.desc())
    .limit(MOST_MESSAGES)
    .correlate(_cues)
    .lateral()
)
_EARLIER = (
    select(_cues.c.place, _their_messages)
    .select_from(_cues)
    .join(_their_messages, true())
    .order_by(_their_messages.c.created_at.desc(), _their_messages.c.id.desc())
)


def search_memory(database: Database, encoder: Encoder, cues: Sequence[MemoryQuery]) -> list[list[PastMessage]]:
    """For each cue, oldest first."""
    asked = {
        "keys": [cue.customer_key for cue in cues],
        "tickets": [cue.ticket_id for cue in cues],
        "moments": [cue.until for cue in cues],
    }
    histories: list[list[Row[Any]]] = [[] for _ in cues]
    with database.reading() as session:
        for row in session.connection().execute(_EARLIER, asked):
            histories[row.place - 1].append(row)
    unread = [[row.id for row in rows if row.encoder != encoder.name][:READ_AT_ONCE] for rows in histories]
    read = _read(database, encoder, [*chain(*unread)])
    read |= {row.id: (row.gist, row.vector) for row in chain(*histories) if row.encoder == encoder.name}
    return [_most_relevant(cue, rows, read) for cue, rows in zip(cues, histories, strict=True)]


def _most_relevant(cue: MemoryQuery, rows: Sequence[Row[Any]], read: Read) -> list[PastMessage]:
    latest = rows[0].ticket_id if rows and _POINTS_BACK.search(cue.words[:4000]) else None
    scored = []
    for row in (row for row in rows if row.id in read):
        gist, vector = read[row.id]
        score = float(np.frombuffer(vector, np.float16) @ cue.question.vector)
        score += RECENCY_BONUS * 0.5 ** (row.age.total_seconds() / 86400 / HALF_LIFE_DAYS)
        if gist and (score >= RELEVANT or row.ticket_id == latest):
            found = PastMessage(row.id, row.ticket_id, row.number, row.author, gist, row.created_at)
            scored.append((score + RELEVANT * (row.ticket_id == latest), found))
    best = {found.gist: found for _, found in sorted(scored, key=lambda pair: pair[0])[-MOST_RECOLLECTIONS:]}
    return sorted(best.values(), key=lambda found: (found.created_at, found.message_id))


def _read(database: Database, encoder: Encoder, ids: Sequence[int]) -> Read:
    if not ids:
        return {}
    with database.reading() as session:
        texts = session.execute(select(Message.id, func.left(Message.text, 8000)).where(Message.id.in_(ids))).all()
    gists = {one: gist_of(mask(text), LONGEST_GIST) for one, text in texts}
    if not gists:
        return {}
    vectors = encoder.encode([without_identifiers(gist) or "…" for gist in gists.values()])
    read = {
        one: (gist, vector.astype(np.float16).tobytes())
        for (one, gist), vector in zip(gists.items(), vectors, strict=True)
    }
    row = insert(Memory)
    keep = row.on_conflict_do_update(
        index_elements=[Memory.message_id],
        set_={name: row.excluded[name] for name in ("gist", "encoder", "vector")},
        where=~Memory.forgotten,
    )
    with database.transaction() as session:
        # Those that were not erased meanwhile.
        there = select(Message.id).where(Message.id.in_(ids)).order_by(Message.id)
        kept = session.scalars(there.with_for_update(read=True, key_share=True)).all()
        if rows := [{"message_id": one, "gist": read[one][0], "vector": read[one][1]} for one in kept]:
            session.connection().execute(keep.values(encoder=encoder.name), rows)
    return read


def forget_replies(session: Session, ticket: Ticket) -> None:
    """For a ticket that changes hands: what support has said on it was said to someone else."""
    forget_messages(session, (Message.ticket_id == ticket.id) & (Message.author != "customer"))


def forget_messages(session: Session, which: ColumnElement[bool]) -> None:
    empty = {"gist": "", "encoder": "", "vector": b"", "forgotten": True}
    rows = insert(Memory).from_select(
        ["message_id", *empty], select(Message.id, *map(literal, empty.values())).where(which)
    )
    session.execute(rows.on_conflict_do_update(index_elements=[Memory.message_id], set_=empty))
