"""Tables with a header row: separated text and spreadsheets."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ticket_agent.errors import InvalidInput, TooLarge
from ticket_agent.tables.columns import Columns, Row, cell_text, heading_key, is_blank
from ticket_agent.tables.files import MAX_BYTES, read_bytes

# A title, a date or a few notes may stand above the header.
ROWS_ABOVE_HEADER = 30
SEPARATORS = ",;\t|"
MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*>')

csv.field_size_limit(MAX_BYTES)

# Where a row stands in its file, and its cells.
Line = tuple[str, list[str]]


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
    start = 1
    try:
        for cells in reader:
            if not is_blank(cells):
                yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error:
        raise InvalidInput(
            f'line {start}: a quotation mark is not closed where its cell ends. Inside a quoted cell, write " as "".'
        ) from None


def read_spreadsheet(path: Path, columns: Columns) -> list[Row]:
    file = io.BytesIO(read_bytes(path, MAX_BYTES))
    sheets: list[list[Line]] = []
    try:
        if zipfile.is_zipfile(file):
            _refuse_oversized(zipfile.ZipFile(file))
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        for name in [one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible]:
            grid = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            lines = ((f"sheet {name}, row {n}", [cell_text(cell) for cell in row]) for n, row in enumerate(grid, 1))
            sheets.append([line for line in lines if not is_blank(line[1])])
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidInput(f"this cannot be opened as a spreadsheet ({error}).") from None
    fitting = [lines for lines in sheets if any(columns.suffice(cells) for _, cells in lines[: ROWS_ABOVE_HEADER + 1])]
    return [row for lines in fitting or [max(sheets, key=len, default=[])] for row in _under_header(lines, columns)]


def _refuse_oversized(archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise TooLarge(f"the spreadsheet unpacks to over {MAX_BYTES // 1_000_000} MB. Split it.")
    # The reader sets memory aside for the whole rectangle, so one stray value far from the table costs gigabytes.
    for name in [name for name in archive.namelist() if name.startswith("xl/worksheets/")]:
        width = height = 0
        for cell in _FILLED_CELL.finditer(archive.read(name)):
            column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(cell[1])))
            width, height = max(width, column), max(height, int(cell[2]))
        if width * height > MAX_CELLS:
            raise TooLarge(f"a sheet spans {width:,} columns and {height:,} rows. Delete what lies outside the table.")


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
