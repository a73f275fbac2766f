"""The base class of all tables, and the column types that they share."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from sqlalchemy import BigInteger, DateTime, Identity, MetaData, Text, false, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, registry

from ticket_agent.base.reasons import Reason

Serial = Annotated[int, mapped_column(BigInteger, Identity(), primary_key=True)]
# Times come from the database's clock, so that hosts need not agree on theirs.
Timestamp = Annotated[datetime, mapped_column(server_default=func.now())]
Flag = Annotated[bool, mapped_column(server_default=false())]


class Base(DeclarativeBase):
    registry = registry(
        metadata=MetaData(
            naming_convention={
                "pk": "%(table_name)s_pkey",
                "fk": "%(table_name)s_%(column_0_name)s_fkey",
                "uq": "%(table_name)s_%(column_0_N_name)s_key",
                "ix": "%(table_name)s_%(column_0_N_name)s_idx",
                "ck": "%(table_name)s_%(constraint_name)s_check",
            }
        ),
        type_annotation_map={
            str: Text,
            datetime: DateTime(timezone=True),
            dict[str, Any]: JSONB(none_as_null=True),
            Reason: JSONB(none_as_null=True),
        },
    )


class Leased:
    """The columns of a row of work that a worker claims. `storage.leases` claims and renews such rows."""

    due_at: Mapped[Timestamp]
    # Each claim draws a new value, and only the worker that holds the value may finish the work.
    lease: Mapped[UUID | None]
    attempts: Mapped[int] = mapped_column(default=0)
    last_error: Mapped[str | None]
