"""Tables as people save them: CSV with any usual separator and encoding, spreadsheets, JSON and JSON Lines."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.tables.columns import Columns, Row, as_id, parse_mapping
from ticket_agent.base.tables.files import read_text
from ticket_agent.base.tables.grids import read_separated, read_spreadsheet
from ticket_agent.base.tables.records import read_json

__all__ = ["TABLES", "Row", "as_id", "parse_mapping", "read_table", "read_text", "write_table"]

SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON_FILES = {".json", ".jsonl", ".ndjson"}
TABLES = {".csv", ".tsv"} | SPREADSHEETS | JSON_FILES


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    mapping: Mapping[str, str] | None = None,
    aliases: Mapping[str, Sequence[str]] | None = None,
    nested_in: Sequence[str] = (),
) -> list[Row]:
    """Returns the rows that are not blank.

    `mapping` holds the heading that the user chose for a column, and `aliases` the usual headings. `nested_in` names
    the keys, outermost first, under which a JSON item lists other items, as a folder lists its articles.
    """
    path = Path(path)
    columns = Columns(required, optional, mapping or {}, aliases or {})
    try:
        if path.suffix.lower() in SPREADSHEETS:
            rows = read_spreadsheet(path, columns)
        elif path.suffix.lower() in JSON_FILES:
            rows = read_json(_unfenced(read_text(path)), columns, nested_in)
        else:
            rows = read_separated(_unfenced(read_text(path)), columns)
        if not rows:
            raise InvalidInput("there are no rows under the header.")
    except (InvalidInput, TooLarge) as refusal:
        raise type(refusal)(f"{path}: {refusal}") from None
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes CSV in UTF-8, with text escaped so that a spreadsheet takes none of it for a formula."""
    try:
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_escape_formula(cell) for cell in row] for row in [header, *rows])
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from None


def _unfenced(text: str) -> str:
    """Removes the Markdown fence around a table that was copied from a chat or a wiki. Lines keep their numbers."""
    opening = re.search(r"(?m)^```\w* *$", text[:2000])
    closing = text.rfind("\n```")
    # After an odd number of quotation marks, the opening is part of a cell.
    if not opening or closing < opening.end() or text.count('"', 0, opening.start()) % 2:
        return text
    return text[: opening.start()] + text[opening.end() : closing]


def _escape_formula(cell: object) -> object:
    starts_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r](?![\d.]*$)", cell)
    return f"'{cell}" if starts_formula else cell
