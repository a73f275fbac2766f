"""Derives the state of each correction of a recall.

The state is never stored. A correction's draft always carries its fork's id, so the state is read from where that
draft is: in review, in the outbox, or nowhere. No act on a ticket can therefore leave a correction forgotten.
"""

from typing import Any, Literal, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, case, cast, exists, func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import Fork, Recall
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.statuses import Status
from ticket_agent.storage.models.tickets import Ticket, name_of

CorrectionState = Literal[
    "owed", "ticket_open", "failed", "running", "in_review", "sending", "sent", "dismissed", "left_out", "unchanged"
]
# The words for each state, as in "3 in review". Those that need a person come first.
STATES: dict[CorrectionState, str] = {
    "owed": "owed",
    "ticket_open": "owed on a ticket that is open again",
    "failed": "could not be drafted",
    "running": "being drafted",
    "in_review": "in review",
    "sending": "on the way",
    "sent": "sent",
    "dismissed": "dismissed",
    "left_out": "left out",
    "unchanged": "not needed",
}
# The correction is drafted but not in review. Only in `ticket_open` does it get there without a person.
WAITING: tuple[CorrectionState, ...] = ("owed", "ticket_open")
# The customer has not had the correction, and it is not in review.
OWED: tuple[CorrectionState, ...] = (*WAITING, "failed", "running")
UNSENT: tuple[CorrectionState, ...] = (*OWED, "in_review")


def _fork_of(draft: Any) -> SQLColumnExpression[str]:
    """The id of the fork that drafted a correction, or null for any other draft."""
    fork_id: SQLColumnExpression[str] = draft["correction"]["fork"].astext
    return fork_id


_fork = cast(Fork.id, Text)
# During a redraft the draft is only in the ticket's checkpoints, so its fork's id cannot be read from a column.
_redrafted = (
    (Run.decision["action"].astext == "redraft")
    & Fork.adopted
    & (func.greatest(Ticket.asked_revision, Ticket.settled_revision) <= Fork.ticket_revision)
)
_in_run = (
    select(
        case(
            ((_fork_of(Run.hold["draft"]) == _fork) | _redrafted, "in_review"),
            ((_fork_of(Run.decision["draft"]) == _fork) & Run.decision["in_shadow"].astext.is_(None), "sending"),
        )
    )
    .where(Run.ticket_id == Fork.ticket_id)
    .correlate_except(Run)
    .scalar_subquery()
)
_in_outbox = (
    select(func.max(case({"pending": "sending", "delivered": "sent"}, value=OutboxItem.state)))
    .where(OutboxItem.ticket_id == Fork.ticket_id, OutboxItem.kind == "reply", OutboxItem.created_at > Fork.created_at)
    # The text is compared too, because staff may paste it or restore it from the log, which loses the fork's id.
    .where((_fork_of(OutboxItem.draft) == _fork) | (OutboxItem.draft["text"] == Fork.draft["text"]))
    .correlate_except(OutboxItem)
    .scalar_subquery()
)
# A correction that a reviewer closed unsent does not return by itself, or its ticket could never be closed.
_returns_by_itself = (~Fork.adopted | (Ticket.asked_revision > Fork.ticket_revision)) & ~Ticket.spam
# A correction's state, in a query that joins forks to their tickets.
STATE: ColumnElement[CorrectionState] = func.coalesce(
    case((_fork_of(Ticket.draft) == _fork, "in_review"), (Ticket.status == "queued", _in_run)),
    case((Fork.draft.is_not(None), _in_outbox)),
    case(
        (Fork.correction.in_(("dismissed", "left_out", "unchanged")), Fork.correction),
        (Fork.status != "done", Fork.status),
        (_returns_by_itself, "ticket_open"),
        else_="owed",
    ),
)
# Nothing else waits on the ticket, so a correction can go into review by itself. Spam is left for a person to judge.
TICKET_IS_FREE = Ticket.status.in_(("answered", "closed")) & ~Ticket.spam


class Correction(NamedTuple):
    # The id of the fork that drafts the correction.
    id: UUID
    state: CorrectionState
    recall_id: int
    article: str
    ticket_id: UUID
    number: int
    ticket_status: Status
    subject: str
    customer: dict[str, Any]

    @property
    def customer_name(self) -> str:
        return name_of(self.customer)


def list_corrections(
    session: Session, *which: ColumnElement[bool], offset: int = 0, limit: int | None = None
) -> list[Correction]:
    """Sorted by state, in the order of `STATES`, and then by ticket number."""
    of_ticket = Ticket.id.label("ticket_id"), Ticket.number, Ticket.status, Ticket.subject, Ticket.customer
    rows = (
        select(Fork.id, STATE.label("state"), Fork.recall_id, Recall.article_id, *of_ticket)
        .select_from(Fork)
        .join(Recall)
        .join(Ticket)
        .where(*which)
        .subquery()
    )
    place = case({state: place for place, state in enumerate(STATES)}, value=rows.c.state)
    query = select(rows).order_by(place, rows.c.number, rows.c.id).offset(offset).limit(limit)
    return [Correction._make(row) for row in session.connection().execute(query)]


def owed_corrections(session: Session, *, offset: int = 0, limit: int | None = None) -> list[Correction]:
    return list_corrections(session, STATE.in_(OWED), offset=offset, limit=limit)


def unsent_corrections(session: Session, ticket_id: UUID) -> list[Correction]:
    return list_corrections(session, Fork.ticket_id == ticket_id, STATE.in_(UNSENT))


def has_recalls(session: Session) -> bool:
    return bool(session.scalar(select(exists().select_from(Recall))))


def state_of(session: Session, fork: Fork) -> CorrectionState:
    return session.execute(select(STATE).select_from(Fork).join(Ticket).where(Fork.id == fork.id)).scalar_one()


def has_correction_in_review(of: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on tickets: the draft in review is a correction from one of the recalls that `of` selects."""
    return exists().where(Fork.ticket_id == Ticket.id, Fork.recall_id == Recall.id, of, _fork_of(Ticket.draft) == _fork)
