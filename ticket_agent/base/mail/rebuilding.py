"""Rebuilding MIME from a mail that a provider took apart, so that there is one parser and an original to keep."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from ticket_agent.base.text.cleaning import storable


class Attached(NamedTuple):
    name: str
    content_type: str
    content: bytes
    content_id: str


def rebuild(fields: Sequence[tuple[str, str]], text: str, html: str, files: Sequence[Attached]) -> bytes:
    """Writes the headers as they came, in UTF-8. The standard library would refuse many headers that real mail has."""
    kept = [
        _header(name, value)
        for name, value in fields
        if value and re.fullmatch(r"[!-9;-~]+", name) and not name.lower().startswith(("content-", "mime-version"))
    ]
    bodies = [
        _leaf([_header("Content-Type", f"text/{subtype}; charset=utf-8")], storable(body).encode())
        for subtype, body in (("plain", text), ("html", html))
    ]
    parts = [_multipart("alternative", bodies), *map(_file, files)]
    return b"".join([*kept, b"MIME-Version: 1.0\r\n", _multipart("mixed", parts)])


def _header(name: str, value: str) -> bytes:
    return f"{name}: {' '.join(storable(value).split())}\r\n".encode()


def _file(file: Attached) -> bytes:
    disposition = "inline" if file.content_id else "attachment"
    plain_type = re.match(r"(?i)(?!multipart/)[\w.+-]+/[\w.+-]+", file.content_type)
    headers = [
        _header("Content-Type", plain_type[0] if plain_type else "application/octet-stream"),
        _header("Content-Disposition", f"{disposition}; filename*=utf-8''{quote(storable(file.name) or 'file')}"),
    ]
    if file.content_id:
        headers.append(_header("Content-ID", f"<{file.content_id.strip('<>')}>"))
    return _leaf(headers, file.content)


def _leaf(headers: list[bytes], content: bytes) -> bytes:
    encoded = base64.encodebytes(content).replace(b"\n", b"\r\n")
    return b"".join([*headers, b"Content-Transfer-Encoding: base64\r\n\r\n", encoded])


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    # A fixed boundary is safe, because every part is in base64, which cannot hold "=_".
    mark = f"--=_{subtype}".encode()
    heading = _header("Content-Type", f'multipart/{subtype}; boundary="=_{subtype}"')
    return b"".join([heading, *(b"\r\n" + mark + b"\r\n" + part for part in parts), b"\r\n" + mark + b"--\r\n"])
