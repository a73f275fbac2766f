"""Claiming due runs together with what they need to know of their tickets, and releasing unfinished ones."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, case, exists, func, select, true, update
from sqlalchemy.orm import Session, aliased

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.runs import Run, RunQueue
from ticket_agent.storage.models.tickets import IS_TEST, Author, Message, Ticket
from ticket_agent.storage.types import Decision, Hold

# The window is the part of the transcript that a thread holds: this many messages, each clipped to this length.
# A turn that does not fit is always reviewed.
WINDOW_MESSAGES = 20
WINDOW_CHARACTERS = 8000
_GAP = "\n\n…\n\n"


@dataclass(frozen=True)
class RecentMessage:
    id: str
    author: Author
    text: str
    unanswered: bool
    clipped: bool
    caution: Reason | None


class TicketFacts(NamedTuple):
    checkpoint_id: str | None
    channel: str
    subject: str
    customer_key: str
    customer: dict[str, str]
    verified: bool
    has_other_tickets: bool
    is_test: bool
    needs_person: bool
    seen_by_staff: bool
    taken_over: bool
    spam: bool
    # The installation's generation when the run was claimed: the run must see nothing older.
    generation: int


@dataclass(frozen=True)
class Claim:
    ticket_id: UUID
    revision: int
    lease: UUID
    attempts: int
    last_error: str | None
    decision: Decision | None
    hold: Hold | None
    ticket: TicketFacts
    window: list[RecentMessage]


def claim_runs(session: Session, queue: RunQueue, limit: int, lease_seconds: float) -> list[Claim]:
    due = (
        select(Run.ticket_id)
        .where(Run.queue == queue, Run.due_at <= func.now())
        .order_by(Run.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True)
        .cte()
    )
    claiming = (
        update(Run)
        .where(Run.ticket_id == due.c.ticket_id)
        .values(lease=func.gen_random_uuid(), due_at=seconds_from_now(lease_seconds), attempts=Run.attempts + 1)
        .returning(Run.ticket_id, Run.revision, Run.lease, Run.attempts, Run.last_error, Run.decision, Run.hold)
    )
    runs = session.connection().execute(claiming).all()
    if not runs:
        return []
    # These tickets cannot have moved past their runs' revisions, because that needs the runs' locks, which we hold.
    tickets, windows = _read_tickets(session, [run.ticket_id for run in runs])
    return [Claim(**run._asdict(), ticket=tickets[run.ticket_id], window=windows[run.ticket_id]) for run in runs]


def read_between(session: Session, ticket_id: UUID, after_id: int, before_id: int) -> list[tuple[int, Author, str]]:
    """The messages that no run's window held, as when staff wrote many from another program between two runs."""
    query = select(Message.id, Message.author, _text_to_clip(WINDOW_CHARACTERS // 4)).where(
        Message.ticket_id == ticket_id, Message.kind == "message", Message.id.between(after_id + 1, before_id - 1)
    )
    rows = session.execute(query.order_by(Message.id).limit(200))
    return [(number, author, clip(text, WINDOW_CHARACTERS // 4)) for number, author, text in rows]


def clip(text: str, most: int = WINDOW_CHARACTERS) -> str:
    """Shortens a text by cutting out its middle, since a long message often ends with its request."""
    half = (most - len(_GAP)) // 2
    return text if len(text) <= most else f"{text[:half]}{_GAP}{text[-half:]}"


def _text_to_clip(most: int) -> ColumnElement[str]:
    """Selects only the two ends that `clip` needs, so that a huge message is not loaded."""
    ends = func.left(Message.text, most).concat(func.right(Message.text, most))
    return case((func.length(Message.text) > 2 * most, ends), else_=Message.text)


def release(session: Session, lease: UUID, *, error: str, delay: float) -> None:
    session.execute(
        update(Run).where(Run.lease == lease).values(lease=None, due_at=seconds_from_now(delay), last_error=error)
    )


def hand_back(session: Session, leases: Collection[UUID]) -> None:
    """Releases the runs of a worker that is stopping, without counting the attempt against their tickets."""
    session.execute(
        update(Run).where(Run.lease.in_(leases)).values(lease=None, due_at=func.now(), attempts=Run.attempts - 1)
    )


_other = aliased(Ticket)
HAS_OTHER_TICKETS = exists().where(_other.customer_key == Ticket.customer_key, _other.id != Ticket.id)
_is_open = Message.revision > Ticket.settled_revision
_recent = (
    select(Message.id, Message.author, _text_to_clip(WINDOW_CHARACTERS), Message.caution, _is_open)
    .where(Message.ticket_id == Ticket.id, Message.kind == "message")
    .order_by(Message.id.desc())
    .limit(WINDOW_MESSAGES)
    .lateral()
)
# Every other field of `TicketFacts` is the ticket's column of the same name.
_computed = {
    "has_other_tickets": HAS_OTHER_TICKETS,
    "is_test": IS_TEST,
    "generation": select(Installation.generation).scalar_subquery(),
}
_facts = [_computed[name] if name in _computed else getattr(Ticket, name) for name in TicketFacts._fields]
_tickets_with_windows = select(Ticket.id, _recent, *_facts).outerjoin(_recent, true()).order_by(_recent.c.id)


def _read_tickets(session: Session, ids: list[UUID]) -> tuple[dict[UUID, TicketFacts], dict[UUID, list[RecentMessage]]]:
    tickets, windows = {}, defaultdict(list)
    rows = session.connection().execute(_tickets_with_windows.where(Ticket.id.in_(ids)))
    for ticket_id, message_id, author, text, caution, is_open, *facts in rows:
        tickets[ticket_id] = TicketFacts._make(facts)
        if message_id is None:
            continue
        unanswered, clipped = author == "customer" and is_open, len(text) > WINDOW_CHARACTERS
        windows[ticket_id].append(RecentMessage(str(message_id), author, clip(text), unanswered, clipped, caution))
    return tickets, windows
