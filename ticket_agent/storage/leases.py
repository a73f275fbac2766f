"""Work is a row with a due time. Claiming it moves that time ahead, so a dead worker's rows fall due again."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from ticket_agent.storage.base import Timestamp


class Leased:
    due_at: Mapped[Timestamp]
    # One value a claim. Only its holder may finish the work.
    lease: Mapped[UUID | None]
    attempts: Mapped[int] = mapped_column(default=0)
    last_error: Mapped[str | None]


def after(seconds: float) -> ColumnElement[datetime]:
    return func.now() + timedelta(seconds=seconds)


def renew(session: Session, table: type[Leased], leases: Collection[UUID], seconds: float) -> None:
    # A locked row is being finished or replaced; waiting for it could deadlock with its holder.
    held = select(table.lease).where(table.lease.in_(leases)).with_for_update(skip_locked=True)
    session.execute(
        update(table).where(table.lease.in_(held)).values(due_at=after(seconds)),
        execution_options={"synchronize_session": False},
    )
