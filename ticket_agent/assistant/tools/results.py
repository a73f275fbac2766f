"""Turns a service's answer into lines of text that a model, the checks and a reviewer can all read."""

import calendar
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from ticket_agent.assistant.drafting.excerpts import beginning
from ticket_agent.assistant.tools.declarations import Tool
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.masking import SECRET, mask
from ticket_agent.storage.types import Call

LONGEST_RESULT_BYTES = 3000
DEEPEST = 20
_MONEY = re.compile(r"(?:amount|total|price|cost|fee|balance|refunded|paid)$", re.IGNORECASE)
_DECIMAL = re.compile(r"\d{1,12}(?:\.\d{1,4})?")
_DATE = re.compile(r"^(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:T|$)")

FieldPath = tuple[str, ...]


def read_body(body: bytes) -> Any:
    """Parses the body as JSON, or returns it as text if it is not JSON."""
    try:
        return json.loads(body)
    except ValueError, RecursionError:
        return body.decode(errors="replace")


def value_at(content: Any, dotted: str) -> Any:
    for name in dotted.split("."):
        content = content.get(name) if isinstance(content, dict) else None
    return content


def as_text(tool: Tool, content: Any) -> str:
    """Keeps only the tool's `fields`, if it names any, and hides its credentials, which a service may echo."""
    wanted = [tuple(field.split(".")) for field in tool.fields]
    lines = (
        f"{' '.join(path).replace('_', ' ')}: {value}" if path else value
        for path, value in _leaves(content, (), tool.currency)
        if not wanted
        or any(tuple(step for step in path if not step.isdigit())[: len(field)] == field for field in wanted)
    )
    text = storable("\n".join(lines))
    for secret in tool.secrets:
        for spelling in (secret, quote(secret, safe=""), secret.replace("_", " ")):
            text = text.replace(spelling, SECRET)
    shown = beginning(mask(text[: 2 * LONGEST_RESULT_BYTES]), LONGEST_RESULT_BYTES)
    return shown if len(text.encode()) <= LONGEST_RESULT_BYTES else f"{shown}\n…"


def describe_call(call: Call, currency: str = "") -> str:
    name, leaves = call["tool"].replace("_", " "), _leaves(call["arguments"], (), currency)
    arguments = ", ".join(f"{' '.join(path).replace('_', ' ')} {value}" for path, value in leaves)
    # Write "order WH-1" instead of "order (order WH-1)".
    return arguments if arguments.startswith(f"{name} ") else name + (f" ({arguments})" if arguments else "")


def amounts_in(arguments: dict[str, Any]) -> dict[str, Decimal]:
    """Returns the arguments whose names, such as `amount` or `total`, mark them as money."""
    leaves = _leaves(arguments, (), "")
    money = ((path, value.split()[0]) for path, value in leaves if path and value and _MONEY.search(path[-1]))
    return {" ".join(path): Decimal(value) for path, value in money if _DECIMAL.fullmatch(value)}


def _leaves(content: Any, path: FieldPath, currency: str) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(content, dict | list) and len(path) < DEEPEST:
        if isinstance(content, dict) and isinstance(content.get("currency"), str):
            currency = content["currency"][:3].upper()
        for name, inner in content.items() if isinstance(content, dict) else enumerate(content, 1):
            yield from _leaves(inner, (*path, str(name)[:60]), currency)
    elif isinstance(content, bool):
        yield path, "yes" if content else "no"
    elif isinstance(content, str | int | float) and content != "":
        yield path, _format_value(str(content), currency if path and _MONEY.search(path[-1]) else "")


def _format_value(value: str, currency: str) -> str:
    """Formats amounts and dates as a reply would write them, so that the checks can match the two."""
    if currency and _DECIMAL.fullmatch(value):
        return f"{float(value):.2f} {currency}" if len(value.partition(".")[2]) <= 2 else f"{value} {currency}"
    value = _DATE.sub(lambda date: f"{int(date[3])} {calendar.month_name[int(date[2])]} {date[1]} ", value)
    # Line breaks are removed, so that a value cannot pose as another field.
    return " ".join(value.split())
