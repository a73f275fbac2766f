"""Tables as JSON: a list of objects, or one object a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ticket_agent.errors import InvalidInput, TooLarge
from ticket_agent.tables.columns import Columns, Row, cell_text, heading_key, is_blank


def read_json(text: str, columns: Columns) -> list[Row]:
    try:
        items = [(place, _flatten(place, item)) for place, item in _json_items(text, columns)]
    except json.JSONDecodeError as error:
        raise InvalidInput(f"line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise TooLarge("the JSON is nested too deeply, or holds a number that is too long.") from None
    if not items:
        raise InvalidInput("the file is empty.")
    # Items need not spell their keys alike, nor all have every key.
    header = list({heading_key(name): name for name in {name: None for _, item in items for name in item}}.values())
    found = columns.demand(header)
    keys = [heading_key(header[index]) for index in found.values()]
    order = {name: index for index, name in enumerate(found)}
    rows = []
    for place, item in items:
        cells = {heading_key(name): value for name, value in item.items()}
        if not is_blank(list(cells.values())):
            rows.append(columns.row(place, [cells.get(key, "") for key in keys], order))
    return rows


def _json_items(text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """The items of a list, of the list inside an export such as {"articles": […]}, or one a line."""
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[^\s,]")
    end, counted, line, number = 0, 0, 1, 0
    while start := gap.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        value, end = decoder.raw_decode(text, counted)
        items = _list_inside(value, columns)
        if items is None:
            yield f"line {line}", value
        for item in items or ():
            number += 1
            yield f"item {number}", item


def _list_inside(value: Any, columns: Columns) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or columns.suffice(list(value)):
        return None
    lists = [found for inner in value.values() if (found := _list_inside(inner, columns))]
    tables = [found for found in lists if isinstance(found[0], dict)]
    return max(tables, key=lambda items: columns.likeness(list(items[0])), default=None)


def _flatten(place: str, item: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(item, dict):
        raise InvalidInput(f'{place}: expected an object, such as {{"name": "value"}}.')
    cells = {}
    for name, value in item.items():
        if isinstance(value, dict):
            cells.update(_flatten(place, value, f"{prefix}{name}."))
        else:
            cells[prefix + name] = cell_text(value)
    return cells
