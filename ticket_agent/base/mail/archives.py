"""Saved mail: an .eml file, an mbox, or a folder of them. One mail is in memory at a time."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail.parsing import LARGEST_MAIL, placeholder_mail, too_large

# A separator must hold a time, so that an unescaped sentence that starts with "From" does not split its mail.
_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From (?:\S{1,300} .{0,40}\d:\d\d|- ?\r?$)")
_HEADER = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?(?:from|received|subject|date|message-id|return-path|delivered-to):")
_ESCAPED = re.compile(rb">+From ")
_LONGEST_LINE = 1 << 20


def read_archive(path: Path) -> Iterator[bytes]:
    """Yields each mail. A folder is read in the order of names, Maildirs included, and other files are skipped."""
    try:
        files = sorted(filter(_holds_mail, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise InvalidInput(f"{path} holds no .eml or .mbox file.")
        for file in files:
            with file.open("rb") as stream:
                start = stream.read(65_536)
                stream.seek(0)
                if not start.strip():  # Mail programs export an empty folder as an empty file.
                    continue
                first_line = start.lstrip().splitlines(keepends=True)[0]
                if _SEPARATOR.match(first_line):
                    # Some programs for the Mac end lines with CR alone.
                    newline = None if first_line.endswith(b"\r") else "\n"
                    with io.TextIOWrapper(stream, "latin-1", newline=newline) as lines:
                        yield from _mbox(lines)
                elif file != path or _HEADER.search(start):
                    size = file.stat().st_size
                    yield stream.read() if size <= LARGEST_MAIL else placeholder_mail(start, too_large(size))
                else:
                    raise InvalidInput(
                        f"{file} is neither an .eml file nor an mbox. Unpack an archive, and convert .pst or .msg."
                    )
    except OSError as error:
        raise InvalidInput(f"{error.filename or path} cannot be read: {error.strerror}.") from None


def _holds_mail(file: Path) -> bool:
    if not file.is_file() or file.name.startswith("."):
        return False
    if file.suffix.lower() in (".eml", ".mbox", ".mbx") or file.name == "mbox" or file.parent.name in ("cur", "new"):
        return True
    # Thunderbird names an mbox after its folder, such as "Sent", with no ending.
    with file.open("rb") as stream:
        return bool(_SEPARATOR.match(stream.readline(1000)))


def _mbox(lines: TextIO) -> Iterator[bytes]:
    """Splits an mbox. The standard `mailbox` module would split at any "From " line, and has no limit of size.

    `lines` must be decoded as Latin-1, which gives every byte back as it was.
    """
    mail, size = bytearray(), 0
    while True:
        line = lines.readline(_LONGEST_LINE).encode("latin-1")
        if line and not _SEPARATOR.match(line):
            size += len(line)
            if size <= LARGEST_MAIL:
                mail += line[1:] if _ESCAPED.match(line) else line
            continue
        if size > LARGEST_MAIL:
            yield placeholder_mail(bytes(mail[:_LONGEST_LINE]), too_large(size))
        elif mail.strip():
            # The blank line before a separator is the mbox's own.
            blank = 2 if mail.endswith(b"\r\n\r\n") else 1 if mail.endswith(b"\n\n") else 0
            yield bytes(mail[: len(mail) - blank])
        if not line:
            return
        mail, size = bytearray(), 0
