"""Tables as JSON: a list of objects, or one object a line."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.tables.columns import LONGEST_HEADING, Columns, Row, cell_text, heading_key, is_blank
from ticket_agent.base.tables.files import MAX_CELLS, MAX_ROWS

_ROW_KEYS = {"title", "question", "subject", "body", "answer", "content", "text", "html"}


def read_json(text: str, columns: Columns, nested_in: Sequence[str] = ()) -> list[Row]:
    too_many = TooLarge(f"a table may have {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Split it.")
    # Every value follows a comma or a bracket. Counting those limits the values before parsing spends memory on them.
    if sum(map(text.count, ",[{")) > MAX_CELLS:
        raise too_many
    try:
        listed = _json_items(text, columns, nested_in)
        leaves = (leaf for place, item in listed for leaf in _leaves(place, item, nested_in, {}))
        items = list(islice(leaves, MAX_ROWS + 1))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"line {error.lineno}, column {error.colno}: this is not JSON ({_fault(error)}).") from None
    except RecursionError, ValueError:
        raise TooLarge("the JSON is nested too deeply, or holds a number that is too long.") from None
    if len(items) > MAX_ROWS:
        raise too_many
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


def _fault(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        return "it allows no comments"
    if error.doc.startswith(("}", "]"), error.pos) and error.doc[: error.pos].rstrip().endswith(","):
        return "it allows no comma before a closing bracket"
    return error.msg


def _json_items(text: str, columns: Columns, nested_in: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields the items of a list, of the list inside an export such as {"articles": […]}, or of JSON Lines."""
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[^\s,\ufeff]")
    end, counted, line, number = 0, 0, 1, 0
    while start := gap.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        value, end = decoder.raw_decode(text, counted)
        items = None if _is_group(value, nested_in) and "id" in value else _list_inside(value, columns)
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


def _is_group(item: Any, nested_in: Sequence[str]) -> bool:
    if not isinstance(item, dict):
        return False
    lists = [item[key] for key in nested_in if _is_objects(item.get(key))]
    # A row may list its own categories. So what looks like a row is a group only if it has the innermost kind of list.
    is_row = not _ROW_KEYS.isdisjoint(map(heading_key, item))
    return bool(lists) and (not is_row or bool(lists[-1] and lists[-1] is item.get(nested_in[-1])))


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _leaves(
    place: str, item: Any, nested_in: Sequence[str], inherited: dict[str, str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the item or, for a group, its members. They inherit their groups' fields as `parent.name` and so on."""
    if isinstance(item, dict) and len(item) == 1 and _is_group(inner := next(iter(item.values())), nested_in):
        item = inner  # {"category": {…}}
    if not _is_group(item, nested_in):
        yield place, inherited | _flatten(place, item)
        return
    inherited = inherited | {name: cell for name, cell in _flatten(place, item, "parent.").items() if cell}
    for key in nested_in:
        for number, inner in enumerate(item[key] if _is_objects(item.get(key)) else (), 1):
            yield from _leaves(f"{place}, {key} {number}", inner, nested_in, inherited)


def _flatten(place: str, item: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(item, dict):
        raise InvalidInput(f'{place}: expected an object, such as {{"name": "value"}}.')
    cells = {}
    for name, value in item.items():
        if isinstance(value, dict):
            cells.update(_flatten(place, value, f"{prefix}{name}."[-LONGEST_HEADING:]))
        elif not (value and _is_objects(value)):  # A list of objects has no text for a cell.
            cells[prefix + name] = cell_text(value)
    return cells
