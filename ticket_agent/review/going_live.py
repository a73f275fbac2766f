"""Shadow mode and the hold after a restore. Nothing is sent during either.

Customers may have been answered elsewhere meanwhile, so going live marks the open tickets for a person to answer.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, case, exists, func, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.models.tickets import IN_REVIEW, IS_OPEN, Message, Ticket
from ticket_agent.tickets import decisions, transitions
from ticket_agent.tickets.verdicts import void_reviews


@dataclass(frozen=True)
class Undecided:
    """The tickets in review, which staff may have answered elsewhere while shadow mode was on."""

    count: int
    # The latest message when they were counted. Going live closes no ticket that has a newer message.
    latest_message: int


def undecided(session: Session) -> Undecided:
    latest = session.scalar(select(func.max(Message.id))) or 0
    return Undecided(session.scalar(select(func.count()).where(IN_REVIEW)) or 0, latest)


def set_shadow(session: Session, actor: Actor, on: bool, *, close_up_to: int | None = None) -> int:
    """Turns shadow mode on or off, and returns how many tickets that closed.

    Going live closes the tickets in review that have no message after `close_up_to`, and marks every other open ticket.
    Nothing that was decided in shadow mode is sent.
    """
    actor.require("admin")
    if installation(session).shadow == on:
        return 0
    closed = 0
    if not on:
        closed = 0 if close_up_to is None else _close_undecided(session, actor, close_up_to)
        _mark_open_tickets(session)
    session.execute(update(Installation).values(shadow=on))
    audit.record(session, "shadow_on" if on else "shadow_off", actor=actor.name)
    announce_change(session)
    return closed


def _close_undecided(session: Session, actor: Actor, latest_message: int) -> int:
    newer = exists().where(Message.ticket_id == Ticket.id, Message.author == "customer", Message.id > latest_message)
    tickets = transitions.lock_tickets(session, IN_REVIEW & ~newer)
    closed = 0
    for batch in batched(tickets, decisions.MOST_AT_ONCE, strict=False):
        # Nobody judged these drafts, so closing them is no evidence against them.
        void_reviews(session, batch)
        closed += decisions.close_many(session, actor, {one.id: one.revision for one in batch}, as_spam=False)
    return closed


def _mark_open_tickets(session: Session) -> None:
    """Keeps waiting notices and automatic replies from open tickets, and makes any open ticket page stale."""
    reason, unsynchronised = Why.FROM_SHADOW_MODE(), {"synchronize_session": False}
    locked = select(Ticket.id).where(IS_OPEN).order_by(Ticket.id).with_for_update(key_share=True)
    notified = update(Ticket).where(Ticket.id.in_(locked)).values(told_to_wait=True)
    session.execute(notified, execution_options=unsynchronised)
    mark_unanswered(session, reason)
    # A run that is under way read its messages before they were marked, so it starts again.
    under_way = update(Run).where(Run.lease.is_not(None), Run.decision.is_(None), Run.hold.is_(None))
    session.execute(under_way.values(lease=None, due_at=func.now()), execution_options=unsynchronised)
    marked = update(Ticket).where(IN_REVIEW)
    marked = marked.values(review_reason=_joined_with(reason, Ticket.review_reason), revision=Ticket.revision + 1)
    session.execute(marked, execution_options=unsynchronised)


def release_hold(session: Session, actor: Actor) -> None:
    actor.require("admin")
    if not (row := installation(session)).held:
        raise Conflict("Sending is not held back.")
    # The installation that was backed up may have answered these tickets since.
    row.held, row.restored_at = False, datetime.now(UTC)
    mark_unanswered(session, Why.RESTORED())
    audit.record(session, "released", actor=actor.name)
    announce_change(session)


def mark_unanswered(session: Session, reason: Reason) -> None:
    """Adds the reason to every unanswered message as a caution, so that only a person answers it."""
    unanswered = (Message.ticket_id == Ticket.id) & (Message.revision > Ticket.settled_revision)
    session.execute(
        update(Message)
        .where(unanswered, IS_OPEN, Message.author == "customer", ~_contains(Message.caution, reason))
        .values(caution=_joined_with(reason, Message.caution)),
        execution_options={"synchronize_session": False},
    )


def _joined_with(reason: Reason, column: SQLColumnExpression[Reason | None]) -> ColumnElement[Any]:
    """The SQL form of `reasons.combine_reasons`. A row that already has the reason keeps its value."""
    parts = func.coalesce(func.jsonb_extract_path(column, "data", "reasons"), func.jsonb_build_array(column))
    data = func.jsonb_build_object("reasons", literal([reason], JSONB).op("||")(parts))
    several = func.jsonb_build_object("code", Why.SEVERAL.code, "data", data)
    return case((column.is_(None), literal(reason, JSONB)), (_contains(column, reason), column), else_=several)


def _contains(column: SQLColumnExpression[Reason | None], reason: Reason) -> ColumnElement[bool]:
    among = literal(Why.SEVERAL(reasons=[reason]), JSONB)
    return func.coalesce(column.bool_op("@>")(literal(reason, JSONB)) | column.bool_op("@>")(among), False)
