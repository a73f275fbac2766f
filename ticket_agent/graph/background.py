"""What the engine knows of a ticket's customer besides the thread. It is never part of the state, so that nothing
in a ticket, a model's output or a fork's edits can name another customer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from sqlalchemy import select

from ticket_agent.audit import Event
from ticket_agent.drafting.draft import Lookup
from ticket_agent.memory.earlier import Recollection, recollect
from ticket_agent.storage.database import Database
from ticket_agent.text.encoder import Encoder
from ticket_agent.text.question import Question
from ticket_agent.tickets.models import Ticket
from ticket_agent.tools.ledger import Entry, ledger_of

MOST_BY_HAND = 3


@dataclass(frozen=True)
class Asker:
    ticket_id: UUID
    key: str
    customer: Mapping[str, str]
    # False only for a customer's very first message, which then costs no query.
    has_past: bool = True
    # For a replay: the moment whose past it sees, and the look-ups of the run that it repeats.
    until: datetime | None = None
    recorded: Sequence[Lookup] = ()
    may_look_up: bool = True


@dataclass(frozen=True)
class Background:
    recollections: list[Recollection] = field(default_factory=list)
    ledger: list[Entry] = field(default_factory=list)
    # What staff have looked up since the customer last wrote.
    lookups: list[Lookup] = field(default_factory=list)


def read_background(database: Database, encoder: Encoder, asker: Asker, question: Question, words: str) -> Background:
    by_hand = (
        select(Event.detail["lookup"])
        .join(Ticket)
        .where(Event.ticket_id == asker.ticket_id, Event.kind == "looked_up")
        .where(Event.detail["customer"].as_string() == asker.key)
        .where(Event.detail["asked"].as_integer() == Ticket.asked_revision)
        .order_by(Event.id.desc())
        .limit(MOST_BY_HAND)
    )
    with database.reading() as session:
        ledger = ledger_of(session, asker.key, asker.until)
        lookups = [] if asker.until else [one for one in session.scalars(by_hand) if not one["error"]]
    recollections = recollect(
        database,
        encoder,
        customer_key=asker.key,
        ticket_id=asker.ticket_id,
        question=question,
        words=words,
        until=asker.until,
    )
    return Background(recollections, ledger, lookups)
