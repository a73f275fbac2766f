"""Inserting many rows through one JSON parameter, so that a statement is planned once for batches of any size."""

from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnDefault, ColumnElement, Text, bindparam, cast, column, func, literal, select
from sqlalchemy.dialects.postgresql import JSON, Insert, insert

from ticket_agent.storage.models.base import Base


def insert_packed(model: type[Base], names: Sequence[str], *only_if: ColumnElement[bool]) -> Insert:
    """An INSERT whose parameter, named after the table, takes `pack(rows)`. Serial ids follow the rows' order."""
    table = Base.metadata.tables[model.__tablename__]
    rows = func.json_to_recordset(cast(bindparam(table.name, type_=Text), JSON))
    typed = rows.table_valued(*(column(name, table.c[name].type) for name in names)).render_derived(with_types=True)
    # SQLAlchemy fills no defaults in where an insert is part of another statement.
    defaults = {
        one.name: literal(one.default.arg, one.type)
        for one in table.c
        if one.name not in names and isinstance(one.default, ColumnDefault)
    }
    return insert(table).from_select([*names, *defaults], select(typed, *defaults.values()).where(*only_if))


def pack(rows: Sequence[dict[str, Any]]) -> str:
    return orjson.dumps(rows).decode()
