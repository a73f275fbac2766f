"""Reading a spreadsheet in a process of its own.

A few kilobytes can describe gigabytes of cells, and the library aborts the whole process when memory runs out.
"""

import io
import json
import resource
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, Refusal, TooLarge
from ticket_agent.base.tables.columns import cell_text, is_blank
from ticket_agent.base.tables.files import MAX_BYTES, MAX_CELLS, read_bytes

MEMORY_BYTES = 2 * 10**9
SECONDS = 120
_REMEDY = "Delete what lies outside the table, or split it."

# Where a row stands in its file, and its cells.
Line = tuple[str, list[str]]


def read_sheets(path: Path) -> list[list[Line]]:
    """Returns, for each visible sheet, the rows that are not blank."""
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


def _answer() -> dict[str, object]:
    try:
        return {"sheets": _sheets(io.BytesIO(sys.stdin.buffer.read()))}
    except Refusal as refusal:
        return {"refusal": str(refusal), "too_large": True}
    except MemoryError:
        raise
    except BaseException as error:  # The library panics on a damaged file, and a panic is not an Exception.
        return {"refusal": f"this cannot be opened as a spreadsheet ({error}).", "too_large": False}


def _main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is already in force, or the system has none of this kind.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    sys.stdout.write(json.dumps(_answer()))
