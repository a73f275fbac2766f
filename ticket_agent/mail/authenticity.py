"""Whether the receiving provider found that a mail comes from the domain in its From."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ticket_agent.mail.headers import addresses
from ticket_agent.mail.message import Authentication
from ticket_agent.mail.mime import Part

_PROPERTIES = {"dmarc": ["header.from"], "dkim": ["header.d", "header.i"], "spf": ["smtp.mailfrom", "smtp.helo"]}


class Check(NamedTuple):
    method: str
    result: str
    # A domain, or an address in it.
    identity: str


def authentication_of(root: Part) -> Authentication:
    """The provider's header is the topmost. Any below may be the sender's own, so they can count only against it."""
    headers = [_checks(value) for value in root.all("authentication-results")]
    top = verdict(root, headers[0] if headers else [])
    if top != "unknown":
        return top
    # Some servers write a header for each method.
    return "fail" if any(verdict(root, checks) == "fail" for checks in headers[1:5]) else "unknown"


def verdict(root: Part, checks: Sequence[Check]) -> Authentication:
    senders = {address.email.rpartition("@")[2] for address in addresses(root.all("from"))}
    results = {(check.method, check.result) for check in checks}
    # With two senders, the provider may have checked one while we show the other.
    if ("dmarc", "fail") in results or len(senders) > 1:
        return "fail"
    for method, result, identity in checks:
        if method in _PROPERTIES and result in ("pass", "bestguesspass"):
            domain = identity.rpartition("@")[2].lower()
            if any(_aligned(domain, sender) or (method == "dmarc" and not domain) for sender in senders):
                return "pass"
    failures = {("spf", "fail"), ("spf", "softfail"), ("dkim", "fail"), ("compauth", "fail")}
    return "fail" if results & failures else "unknown"


def _aligned(one: str, other: str) -> bool:
    return "." in one and (one == other or one.endswith(f".{other}") or other.endswith(f".{one}"))


def _checks(header: str) -> list[Check]:
    """Microsoft leaves out the server's name at the start, so every clause is read alike."""
    checks = []
    for clause in _without_remarks(header.lower()).split(";")[:50]:
        if found := re.match(r"\s*+(\w++)(?:/\d)?\s*+=\s*+(\w+)", clause):
            values = dict(re.findall(r"(?<!\S)(\w++\.\w++)=(\S+)", clause)[::-1])
            identity = next((values[name] for name in _PROPERTIES.get(found[1], []) if name in values), "")
            checks.append(Check(found[1], found[2], identity))
    return checks


def _without_remarks(header: str) -> str:
    """Comments and quoted strings repeat what the sender chose, which may be made to look like a result."""
    kept = []
    depth = 0
    for token in re.findall(r'\\.|"(?:[^"\\]|\\.)*+"?|[()]|[^"\\()]+', header):
        if token in ("(", ")"):
            depth = max(0, depth + (1 if token == "(" else -1))
        elif not depth:
            kept.append(token.strip('"') if re.fullmatch(r'"[\w.@+-]*"|[^"\\]+', token) else "")
    return "".join(kept)
