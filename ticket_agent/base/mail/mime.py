"""The tree of MIME parts.

The standard parser makes an object of every line and tests it against every open boundary, which costs minutes and
gigabytes on a large mail of short lines. So parts are found here by searching, as offsets into the one buffer, and the
standard library reads their parameters and transfer encodings.
"""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from itertools import islice

from ticket_agent.base.text.decoding import decode_mail

MOST_PARTS = 300
DEEPEST = 20
MOST_HEADERS = 5_000
LONGEST_HEADER = 32_000
_LONGEST_PARAMETERS = 4_000

_FIELD = re.compile(rb"([!-9;-~]{1,200}+)[ \t]{0,9}:")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))


@dataclass
class Part:
    # Names are in lower case, and values unfolded.
    fields: list[tuple[str, bytes]]
    body: memoryview
    children: list[Part] = field(default_factory=list)

    def all(self, name: str) -> list[str]:
        return [self._decoded(value) for value in [value for key, value in self.fields if key == name][:20]]

    def get(self, name: str) -> str:
        return self._decoded(self._first(name))

    def has(self, name: str) -> bool:
        return any(key == name for key, _ in self.fields)

    @cached_property
    def content_type(self) -> str:
        match = re.match(rb"[\w.+-]{1,40}/[\w.+-]{1,80}", self._first("content-type"))
        return match[0].decode().lower() if match else "text/plain"

    @property
    def is_attachment(self) -> bool:
        return self._first("content-disposition").lower().startswith(b"attachment")

    def parameter(self, name: str, header: str = "content-type") -> str:
        holder = Message()
        # The library's cost grows with the square of the semicolons.
        holder[header] = b";".join(self._first(header)[:_LONGEST_PARAMETERS].split(b";")[:30]).decode("latin-1")
        try:
            value = holder.get_param(name, "", header)
        except TypeError, ValueError:  # The parameter's continuations are numbered wrongly.
            return ""
        if isinstance(value, tuple):
            return decode_mail(value[2].encode("latin-1", "replace"), value[0])
        return decode_mail(value.encode("latin-1"))

    def content(self) -> bytes:
        encoding = self._first("content-transfer-encoding").lower()
        if b"base64" in encoding:
            return from_base64(bytes(self.body))
        return binascii.a2b_qp(self.body) if b"quoted-printable" in encoding else bytes(self.body)

    def walk(self) -> Iterator[Part]:
        """Yields this part and all parts within it, but not those inside attached mails."""
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def _charset(self) -> str:
        """The body's charset, which is also the likeliest for raw eight-bit headers."""
        return next(filter(None, (part.parameter("charset") for part in self.walk())), "")

    def _decoded(self, value: bytes) -> str:
        return decode_mail(value, None if value.isascii() else self._charset)

    def _first(self, name: str) -> bytes:
        return next((value for key, value in self.fields if key == name), b"")


class Splitter:
    """Splits mail into parts. Use one splitter for a mail and the mails attached to it, so that they share limits."""

    def __init__(self) -> None:
        self.overflowed = False
        self._parts = 0

    def split(self, raw: bytes) -> Part:
        if b"\n" not in raw:
            raw = raw.replace(b"\r", b"\n")
        preamble = re.match(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From [^\n:][^\n]*\n)?", raw)
        return self._part(memoryview(raw)[preamble.end() if preamble else 0 :], 0)

    def _part(self, data: memoryview, depth: int) -> Part:
        self._parts += 1
        part = self._split_headers(data, MOST_HEADERS if depth == 0 else 100)
        if not part.content_type.startswith("multipart/"):
            return part
        for piece in _pieces(part):
            if depth >= DEEPEST or self._parts >= MOST_PARTS:
                self.overflowed = True
                break
            part.children.append(self._part(piece, depth + 1))
        return part

    def _split_headers(self, data: memoryview, most: int) -> Part:
        fields: list[tuple[str, bytes]] = []
        at = 0
        for _ in range(most):
            if blank := re.match(rb"\r?\n|\Z", data[at : at + 2]):
                return Part(fields, data[at + blank.end() :])
            name = _FIELD.match(data, at)
            line_end = _FIELD_END.search(data, at)
            end = line_end.end() if line_end else len(data)
            if name:
                value = bytes(data[name.end() : min(end, name.end() + LONGEST_HEADER)])
                fields.append((name[1].decode().lower(), value.translate(None, b"\r\n\0").strip()))
            # A badly folded line is passed over if headers go on. Otherwise the blank line is missing.
            elif not (fields and _FIELD.match(data, end)):
                return Part(fields, data[at:])
            at = end
        self.overflowed = True
        rest = _BLANK_LINE.search(data, at - 1)
        return Part(fields, data[rest.end() if rest else len(data) :])


def _pieces(part: Part) -> Iterator[memoryview]:
    body = part.body
    boundary = part.parameter("boundary").strip().encode()
    # Where the declared boundary is missing or never used, the first line that looks like one serves.
    if not boundary or not re.search(b"--" + re.escape(boundary), body):
        used = re.search(rb"(?im)^--(\S{1,200}+)\r?\ncontent-", body[:100_000])
        if used is None:
            return
        boundary = used[1]
    line = b"--" + re.escape(boundary) + rb"(--)?[ \t]*+(?=\r?\n|\Z)"
    first = re.match(line, body)
    start = first.end() if first else None
    for mark in re.finditer(b"\n" + line, body):
        if start is not None:
            yield _trimmed(body[start : mark.start()])
        if mark[1]:
            return
        start = mark.end()
    if start is not None:
        yield _trimmed(body[start:])


def _trimmed(piece: memoryview) -> memoryview:
    """Removes the line ends next to the boundaries, which belong to the boundaries."""
    piece = piece[2 if bytes(piece[:1]) == b"\r" else 1 :]
    return piece[:-1] if bytes(piece[-1:]) == b"\r" else piece


def from_base64(data: bytes) -> bytes:
    """Accepts missing padding, and padding in the middle, which comes from mail programs that encode line by line."""
    # Limit the number of padded runs, since each costs a call. Real runs are a line long, and stay below the limit.
    runs = islice(re.finditer(rb"[^=]+", data.translate(None, _NOT_BASE64)), 1000 + len(data) // 40)
    return b"".join(binascii.a2b_base64((run[0][:-1] if len(run[0]) % 4 == 1 else run[0]) + b"==") for run in runs)
