"""Tables as people save them: CSV with any usual separator and encoding, spreadsheets, JSON and JSON Lines."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ticket_agent.errors import InvalidInput, TooLarge
from ticket_agent.text.clean import storable

MAX_BYTES = 200_000_000
# A title, a date or a few notes may stand above the header.
ROWS_ABOVE_HEADER = 30
SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030", "big5", "cp932", "cp949", "cp1251"]
SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON_FILES = {".json", ".jsonl", ".ndjson"}
TABLES = {".csv", ".tsv"} | SPREADSHEETS | JSON_FILES

csv.field_size_limit(MAX_BYTES)

# Where a row stands in its file, and its cells.
Line = tuple[str, list[str]]


@dataclass(frozen=True)
class Row:
    place: str
    # Every required and optional column, trimmed. Empty where the cell is, or where the file has no such column.
    values: dict[str, str]
    # The columns that the file does have.
    given: frozenset[str]


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    mapping: Mapping[str, str] | None = None,
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> list[Row]:
    """The rows that are not blank. `mapping` is the user's choice of heading for a column, `aliases` the usual ones."""
    path = Path(path)
    columns = Columns(required, optional, mapping or {}, aliases or {})
    try:
        if path.suffix.lower() in SPREADSHEETS:
            rows = _read_spreadsheet(path, columns)
        elif path.suffix.lower() in JSON_FILES:
            rows = _read_json(read_text(path), columns)
        else:
            rows = _read_separated(read_text(path), columns)
        if not rows:
            raise InvalidInput("there are no rows under the header.")
    except (InvalidInput, TooLarge) as refusal:
        raise type(refusal)(f"{path}: {refusal}") from None
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV in UTF-8, in which no text becomes a formula."""
    try:
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_inert(cell) for cell in row] for row in [header, *rows])
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A refusal does not name the file: the caller knows what to call it."""
    # Without preemption, because a "charset=" inside one cell says nothing about the file.
    decoded = charset_normalizer.from_bytes(
        _read_bytes(path, limit), cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if decoded is None:
        raise InvalidInput("this is not text in a known encoding. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(decoded)).removeprefix("\ufeff")


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """Options such as `--column body=Answer`."""
    mapping = {}
    for pair in pairs:
        name, _, heading = pair.partition("=")
        if not heading.strip():
            raise InvalidInput(f"Write a column as NAME=HEADING, with the heading as in your file, not {pair!r}.")
        mapping[name.strip().lower()] = heading
    return mapping


class Columns:
    """Finds the wanted columns among a file's headings, whatever their case, spacing and punctuation."""

    def __init__(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        mapping: Mapping[str, str],
        aliases: Mapping[str, Sequence[str]],
    ) -> None:
        names = [*required, *optional]
        if unknown := sorted(mapping.keys() - set(names)):
            raise InvalidInput(f"There is no column called {unknown[0]!r} to map. Choose from {', '.join(names)}.")
        self._mapping = mapping
        self._needed = [name for name in names if name in required or name in mapping]
        mapped = {_key(heading) for heading in mapping.values()}
        self._headings = {
            name: [_key(mapping[name])]
            if name in mapping
            else [key for key in map(_key, _preferred(name, aliases.get(name, ()))) if key not in mapped]
            for name in names
        }

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        keys = [_key(heading) for heading in header]
        found: dict[str, int] = {}
        for name, headings in self._headings.items():
            places = [keys.index(heading) for heading in headings if heading in keys]
            if free := [place for place in places if name in self._mapping or place not in found.values()]:
                found[name] = free[0]
        return found

    def likeness(self, header: Sequence[str]) -> tuple[int, int]:
        found = self.locate(header)
        return sum(name in found for name in self._needed), len(found)

    def suffice(self, header: Sequence[str]) -> bool:
        return self.likeness(header)[0] == len(self._needed)

    def demand(self, header: Sequence[str]) -> dict[str, int]:
        found = self.locate(header)
        if missing := [name for name in self._needed if name not in found]:
            present = ", ".join(repr(heading.strip()[:40]) for heading in header[:30] if heading.strip())
            raise InvalidInput(
                f"no column is headed {self._mapping.get(missing[0], missing[0])!r}. "
                f"The headings are {present}. Rename one, or say which it is with --column {missing[0]}=HEADING."
            )
        keys = [_key(heading) for heading in header]
        if repeated := [header[place] for place in found.values() if keys.count(keys[place]) > 1]:
            raise InvalidInput(f"two columns are headed {repeated[0].strip()!r}. Rename one of them.")
        return found

    def row(self, place: str, cells: Sequence[str], found: Mapping[str, int]) -> Row:
        values = {name: _tidy(cells[index]) for name, index in found.items() if index < len(cells)}
        return Row(place, dict.fromkeys(self._headings, "") | values, frozenset(found))


def cell_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet keeps the id 17 as 17.0.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise TooLarge(f"the file is over {limit // 1_000_000} MB. Split it.")
    return data


def _read_separated(text: str, columns: Columns) -> list[Row]:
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
            if not _blank(cells):
                yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error:
        raise InvalidInput(
            f'line {start}: a quotation mark is not closed where its cell ends. Inside a quoted cell, write " as "".'
        ) from None


def _read_spreadsheet(path: Path, columns: Columns) -> list[Row]:
    file = io.BytesIO(_read_bytes(path, MAX_BYTES))
    sheets: list[list[Line]] = []
    try:
        if zipfile.is_zipfile(file) and sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise TooLarge(f"the spreadsheet unpacks to over {MAX_BYTES // 1_000_000} MB. Split it.")
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        for name in [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]:
            grid = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            lines = ((f"sheet {name}, row {n}", [cell_text(cell) for cell in row]) for n, row in enumerate(grid, 1))
            sheets.append([line for line in lines if not _blank(line[1])])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InvalidInput(f"this cannot be opened as a spreadsheet ({error}).") from None
    fitting = [lines for lines in sheets if any(columns.suffice(cells) for _, cells in lines[: ROWS_ABOVE_HEADER + 1])]
    return [row for lines in fitting or [max(sheets, key=len, default=[])] for row in _under_header(lines, columns)]


def _under_header(lines: list[Line], columns: Columns) -> list[Row]:
    if not lines:
        raise InvalidInput("the file is empty.")
    top = max(range(min(len(lines), ROWS_ABOVE_HEADER + 1)), key=lambda index: columns.likeness(lines[index][1]))
    header = lines[top][1]
    found = columns.demand(header)
    rows = []
    for place, cells in lines[top + 1 :]:
        if not _blank(cells[len(header) :]):
            raise InvalidInput(
                f"{place}: there are {len(cells)} cells under {len(header)} headings. "
                "Put quotation marks around text that holds the separator."
            )
        if cells != header:  # files that were joined repeat it
            rows.append(columns.row(place, cells, found))
    return rows


def _read_json(text: str, columns: Columns) -> list[Row]:
    try:
        items = [(place, _flatten(place, item)) for place, item in _json_items(text, columns)]
    except json.JSONDecodeError as error:
        raise InvalidInput(f"line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise TooLarge("the JSON is nested too deeply, or holds a number that is too long.") from None
    if not items:
        raise InvalidInput("the file is empty.")
    # Items need not spell their keys alike, nor all have every key.
    header = list({_key(name): name for name in {name: None for _, item in items for name in item}}.values())
    found = columns.demand(header)
    keys = [_key(header[index]) for index in found.values()]
    order = {name: index for index, name in enumerate(found)}
    rows = []
    for place, item in items:
        cells = {_key(name): value for name, value in item.items()}
        if not _blank(list(cells.values())):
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


def _preferred(name: str, aliases: Sequence[str]) -> Sequence[str]:
    """A column's own name comes first, unless its aliases give it another place."""
    return aliases if name in aliases else [name, *aliases]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading[:200]).casefold())


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", storable(cell)).replace("\r\n", "\n").strip().strip("\ufeff\u200b")


def _blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def _inert(cell: object) -> object:
    starts_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r](?![\d.]*$)", cell)
    return f"'{cell}" if starts_formula else cell
