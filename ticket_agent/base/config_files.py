"""Reading the files that an admin edits by hand: settings.env and tools.toml."""

import re
from io import StringIO
from pathlib import Path

import webencodings
from dotenv import dotenv_values
from dotenv.parser import parse_stream

from ticket_agent.base.errors import InvalidInput, TooLarge

LARGEST_CONFIG = 1024 * 1024
# Matches a byte that was not UTF-8, or the NUL beside each letter of UTF-16 that has no byte-order mark.
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


def read_config(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_config(file.read(LARGEST_CONFIG + 1), str(path))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def decode_config(data: bytes, name: str) -> str:
    """Decodes UTF-8, or UTF-16 with a byte-order mark. Invalid bytes become surrogates, which can be written back.

    No other encoding is guessed, because a wrong guess would silently change a password.
    """
    if len(data) > LARGEST_CONFIG:
        raise TooLarge(f"{name} is larger than the limit of {LARGEST_CONFIG >> 20} MiB.")
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="surrogateescape")
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} is damaged. Save it as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)


def is_utf8(text: str) -> bool:
    """Whether text from `read_config` was decoded without any invalid byte."""
    return not _NOT_UTF8.search(text)


def variables_in(text: str) -> dict[str, str]:
    return {name.upper(): value or "" for name, value in dotenv_values(stream=StringIO(text)).items()}


def read_variables(path: Path) -> dict[str, str]:
    """Refuses a line that cannot be understood, since skipping it could silently drop a setting such as a URL."""
    if not path.exists() or path.is_dir():
        return {}
    text = read_config(path)
    for line in parse_stream(StringIO(text)):
        written = line.original.string
        # The parser counts the blank lines before a line as part of it.
        number = line.original.line + written.removesuffix(written.lstrip()).count("\n")
        # A comment's encoding does not matter.
        if not is_utf8(written if line.error else f"{line.key}{line.value}"):
            raise InvalidInput(f"{path}, line {number}: this is not UTF-8. Save the file as UTF-8.")
        if line.error:
            raise InvalidInput(f"{path}, line {number}: this is not NAME=value, or a quotation mark is not closed.")
    return variables_in(text)
