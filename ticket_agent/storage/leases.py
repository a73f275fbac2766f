"""Claiming rows of work. A claim moves a row's due time ahead, so the rows of a dead worker fall due again."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, Select, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.storage.models.base import Leased


def seconds_from_now(seconds: float) -> ColumnElement[datetime]:
    return func.now() + timedelta(seconds=seconds)


def claim[Work: Leased](
    session: Session, table: type[Work], wanted: Select[Work], limit: int, seconds: float
) -> list[Work]:
    """Leases up to `limit` of the due rows among `wanted`, and skips those that another transaction has locked."""
    due = wanted.add_columns(func.now()).where(table.due_at <= func.now()).limit(limit)
    claimed = []
    for row, now in session.execute(due.with_for_update(of=table, skip_locked=True)):
        row.lease, row.due_at, row.attempts = uuid4(), now + timedelta(seconds=seconds), row.attempts + 1
        claimed.append(row)
    return claimed


def renew(session: Session, table: type[Leased], leases: Collection[UUID], seconds: float) -> None:
    # A locked row is being finished or replaced; waiting for it could deadlock with its holder.
    held = select(table.lease).where(table.lease.in_(leases)).with_for_update(skip_locked=True)
    session.execute(
        update(table).where(table.lease.in_(held)).values(due_at=seconds_from_now(seconds)),
        execution_options={"synchronize_session": False},
    )
