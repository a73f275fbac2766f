"""Tables with a header row: separated text and spreadsheets."""

import csv
import io
import json
import resource
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.tables.columns import Columns, Row, cell_text, heading_key, is_blank
from ticket_agent.base.tables.files import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, read_bytes

# A title, a date or a few notes may stand above the header.
ROWS_ABOVE_HEADER = 30
SEPARATORS = ",;\t|"

csv.field_size_limit(MAX_BYTES)

# Limits on the process that reads a spreadsheet.
MEMORY_BYTES = 2 * 10**9
SECONDS = 120
_REMEDY = "Delete what lies outside the table, or split it."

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
    sheets = _read_sheets(path)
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


def _read_sheets(path: Path) -> list[list[Line]]:
    """Returns, for each visible sheet, the rows that are not blank.

    A process of its own reads them. A few kilobytes can describe gigabytes of cells, and the library aborts the whole
    process when memory runs out.
    """
    command = [sys.executable, "-P", "-c", f"from {__name__} import _main; _main()"]
    try:
        reader = subprocess.run(command, input=read_bytes(path, MAX_BYTES), capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"the spreadsheet takes over {SECONDS} s to read. {_REMEDY}") from None
    if reader.returncode:
        raise TooLarge(f"the spreadsheet needs over {MEMORY_BYTES // 10**9} GB of memory to read. {_REMEDY}")
    answer = json.loads(reader.stdout)
    if "refusal" in answer:
        raise (TooLarge if answer["too_large"] else InvalidInput)(answer["refusal"])
    return [[(place, cells) for place, cells in sheet] for sheet in answer["sheets"]]


def _sheets(file: io.BytesIO) -> list[list[Line]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    too_much = TooLarge(f"the spreadsheet unpacks to over {MAX_BYTES // 1_000_000} MB. Split it.")
    if zipfile.is_zipfile(file) and sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
        raise too_much
    file.seek(0)
    workbook, characters = CalamineWorkbook.from_filelike(file), 0
    sheets: list[list[Line]] = []
    for name in [one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        height, width = (last + 1 for last in sheet.end or (0, 0))
        if width * height > MAX_CELLS:
            raise TooLarge(f"a sheet spans {width:,} columns and {height:,} rows. {_REMEDY}")
        sheets.append([])
        for number, row in enumerate(sheet.to_python(skip_empty_area=False), 1):
            if not is_blank(cells := [cell_text(cell) for cell in row]):
                sheets[-1].append((f"sheet {name}, row {number}", cells))
                # Many cells can refer to one long text, which the file holds only once.
                if (characters := characters + len(cells) + sum(map(len, cells))) > MAX_BYTES:
                    raise too_much
    return sheets


def _main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is already in force, or the system has none of this kind.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        answer: object = {"sheets": _sheets(io.BytesIO(sys.stdin.buffer.read()))}
    except TooLarge as refusal:
        answer = {"refusal": str(refusal), "too_large": True}
    except MemoryError:
        raise
    except BaseException as error:  # The library panics on a damaged file, and a panic is not an Exception.
        answer = {"refusal": f"this cannot be opened as a spreadsheet ({error}).", "too_large": False}
    sys.stdout.write(json.dumps(answer))
