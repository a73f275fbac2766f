"""Reading a file of limited size. Refusals leave the file's name for the caller to add."""

import re
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.base.text.decoding import detect_encoding

MAX_BYTES = 200_000_000
# Rows and cells need limits of their own, because each takes far more memory than its bytes in the file.
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 2_000_000, 16_384, 20_000_000
ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    # What Excel saves in Western Europe and America, China, Taiwan, Japan, Korea and Russia.
    *("cp1252", "gb18030", "big5hkscs", "cp932", "cp949", "cp1251"),
]


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(detect_encoding(data, ENCODINGS))).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise InvalidInput("this is not text in a known encoding. Save it as UTF-8.") from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise TooLarge(f"the file is over {limit // 1_000_000} MB. Split it.")
    return data
