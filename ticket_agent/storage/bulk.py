"""Passing many rows or values as one parameter, so that a statement is planned once for batches of any size."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnDefault, ColumnElement, Text, any_, bindparam, cast, column, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, JSON, Insert, insert
from sqlalchemy.orm import QueryableAttribute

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


def among(column: QueryableAttribute[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """Like SQL's IN, but with one array parameter, because Postgres takes at most 65,535 parameters."""
    return column == any_(literal(list(values), ARRAY(column.type)))
