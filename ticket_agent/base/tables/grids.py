"""Tables with a header row: separated text and spreadsheets."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.tables.columns import Columns, Row, heading_key, is_blank
from ticket_agent.base.tables.files import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from ticket_agent.base.tables.workbooks import Line, read_sheets

# A title, a date or a few notes may stand above the header.
ROWS_ABOVE_HEADER = 30
SEPARATORS = ",;\t|"

csv.field_size_limit(MAX_BYTES)


def read_separated(text: str, columns: Columns) -> list[Row]:
    def likeness(separator: str) -> tuple[tuple[int, int], int]:
        top = islice(_lines(text[:100_000], separator, strict=False), ROWS_ABOVE_HEADER + 1)
        header = max((cells for _, cells in top), key=columns.likeness, default=[])
        return columns.likeness(header), len(header)

    return _under_header(list(_lines(text, max(SEPARATORS, key=likeness), strict=True)), columns)


def _lines(text: str, separator: str, *, strict: bool) -> Iterator[Line]:
    # Spaces at the end of a line would count as text after a closing quote.
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start, filled = 1, 0
    try:
        for number, cells in enumerate(reader, 1):
            if strict and (number > MAX_ROWS or len(cells) > MAX_COLUMNS or filled > MAX_CELLS):
                raise TooLarge(
                    f"line {start}: a table may have {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
                    f"and {MAX_CELLS:,} cells. Split it."
                )
            if not is_blank(cells):
                filled += len(cells)
                yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error:
        raise InvalidInput(
            f'line {start}: a quotation mark is not closed where its cell ends. Inside a quoted cell, write " as "".'
        ) from None


def read_spreadsheet(path: Path, columns: Columns) -> list[Row]:
    sheets = read_sheets(path)
    fitting = [lines for lines in sheets if any(columns.suffice(cells) for _, cells in lines[: ROWS_ABOVE_HEADER + 1])]
    return [row for lines in fitting or [max(sheets, key=len, default=[])] for row in _under_header(lines, columns)]


def _under_header(lines: list[Line], columns: Columns) -> list[Row]:
    if not lines:
        raise InvalidInput("the file is empty.")
    top = max(range(min(len(lines), ROWS_ABOVE_HEADER + 1)), key=lambda index: columns.likeness(lines[index][1]))
    header = lines[top][1]
    found = columns.demand(header)
    keys = [heading_key(heading) for heading in header]
    rows = []
    for place, cells in lines[top + 1 :]:
        if not is_blank(cells[len(header) :]):
            raise InvalidInput(
                f"{place}: there are {len(cells)} cells under {len(header)} headings. "
                "Put quotation marks around text that holds the separator."
            )
        # Files that were joined repeat the header, each with its own byte-order mark.
        if any(heading_key(cell) != key for cell, key in zip_longest(cells, keys, fillvalue="")):
            rows.append(columns.row(place, cells, found))
    return rows
