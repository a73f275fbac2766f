"""Ending the hold on sending after a restore, and marking open tickets that may have been answered meanwhile."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, case, func, literal, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.storage.models.tickets import IS_OPEN, Message, Ticket


def release(session: Session, actor: Actor) -> None:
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
        .values(caution=joined_with(reason, Message.caution)),
        execution_options={"synchronize_session": False},
    )


def joined_with(reason: Reason, column: SQLColumnExpression[Reason | None]) -> ColumnElement[Any]:
    """The SQL form of `reasons.combine_reasons`. A row that already has the reason keeps its value."""
    parts = func.coalesce(func.jsonb_extract_path(column, "data", "reasons"), func.jsonb_build_array(column))
    data = func.jsonb_build_object("reasons", literal([reason], JSONB).op("||")(parts))
    several = func.jsonb_build_object("code", Why.SEVERAL.code, "data", data)
    return case((column.is_(None), literal(reason, JSONB)), (_contains(column, reason), column), else_=several)


def _contains(column: SQLColumnExpression[Reason | None], reason: Reason) -> ColumnElement[bool]:
    among = literal(Why.SEVERAL(reasons=[reason]), JSONB)
    return func.coalesce(column.bool_op("@>")(literal(reason, JSONB)) | column.bool_op("@>")(among), False)
