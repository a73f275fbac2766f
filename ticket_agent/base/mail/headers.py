"""Reading header values: encoded words, addresses, message ids and dates.

The standard library's parsers refuse or misread headers that real mail has, so these are more lenient.
"""

import binascii
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import groupby, islice

from ticket_agent.base.mail.message import Address
from ticket_agent.base.mail.mime import from_base64
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.decoding import decode_mail

MOST_ADDRESSES = 100
MOST_IDS = 100
LONGEST_ID = 500
# Limits on the runs of encoded words in a header, and on the charsets in a run. Each may cost a charset detection.
_MOST_RUNS, _MOST_SETS = 30, 8

_WORD = re.compile(r"=\?([^?\s*]{1,40})(?:\*[\w-]{1,20})?\?([bq])\?([^?]*+)\?=", re.IGNORECASE)
_RUN_OF_WORDS = re.compile(rf"{_WORD.pattern}(?:\s*+{_WORD.pattern})*+", re.IGNORECASE)
# Control characters, and the marks that reverse the direction of text, which can disguise a file's name.
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")
_TOKEN = re.compile(rf'{_WORD.pattern}|"(?:[^"\\]|\\.)*+"|\([^()]*+\)|<[^<>]*+>|[,;:]|[^\s,;:"(<]++|\S', re.IGNORECASE)
_EMAIL = re.compile(r'(?:[^\s@<>(),;:"\\\[\]]{1,64}|"[^"\\<>]{1,62}")@[^\s@<>(),;:"\\\[\]]{1,189}')


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", storable(text))


def one_line(text: str, longest: int) -> str:
    return " ".join(without_controls(text).split())[:longest]


def decode_header(value: str, longest: int) -> str:
    return one_line(_RUN_OF_WORDS.sub(_decode_run, value, count=_MOST_RUNS), longest)


def _decode_run(run: re.Match[str]) -> str:
    """Joins neighbouring encoded words as bytes, because mail programs split a character between two words."""
    pieces = []
    for charset, group in islice(groupby(_WORD.findall(run[0]), key=lambda word: word[0].lower()), _MOST_SETS):
        data = b"".join(
            from_base64(text.encode()) if encoding in "bB" else binascii.a2b_qp(text.encode(), header=True)
            for _, encoding, text in group
        )
        pieces.append(decode_mail(data, charset))
    return "".join(pieces)


def is_address(email: str) -> bool:
    return bool(_EMAIL.fullmatch(email)) and email.isprintable()


def addresses(values: list[str]) -> list[Address]:
    """Addresses in lower case. Unlike `email.utils`, this reads `Ruiz, Ana <a@b>`, and takes no name for an address."""
    found: dict[str, Address] = {}
    entry: list[str] = []
    for match in _TOKEN.finditer(storable(",".join(values))[:64_000] + ","):
        token = match[0]
        if token not in (",", ";", ":"):
            entry.append(token)
        elif token != ":" and (address := _address(entry[-40:])):
            found.setdefault(address.email, address)
            entry = []
        elif token == "," and entry:
            entry[-1] += "" if entry[-1].endswith(",") else ","
        else:
            entry = []
    return list(found.values())[:MOST_ADDRESSES]


def _address(tokens: list[str]) -> Address | None:
    bracketed = [token for token in tokens if token.startswith("<") and token.endswith(">")]
    bare = [token for token in tokens if "@" in token and not token.startswith(('"', "(", "=?"))]
    for token in (bracketed or bare)[-1:]:
        email = token.strip("<>' ").lower().removeprefix("mailto:").rstrip(".")
        if is_address(email):
            name = " ".join(_unquoted(other) for other in tokens if other != token and other != "<")
            return Address(email, decode_header(name, 255).strip("'\" "))
    return None


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] + token[-1] in ('""', "()") else token


def message_ids(value: str) -> list[str]:
    value = decode_header(value, len(value))
    found = re.findall(r"<([^<>]*)>", value) or [word for word in re.split(r"[\s,<>]+", value) if "@" in word]
    ids = list(dict.fromkeys(f"<{bare}>" for text in found if (bare := text.replace(" ", "")).strip("@")))
    ids = [found_id for found_id in ids if len(found_id) <= LONGEST_ID]
    # Keep the first id, which names the thread, and the last ids, which are the nearest parents.
    return ids if len(ids) <= MOST_IDS else ids[:1] + ids[1 - MOST_IDS :]


def parse_date(value: str) -> datetime | None:
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError, IndexError):
            date = read(value[:100])
            return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    return None
