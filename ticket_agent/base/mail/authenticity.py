"""Whether the receiving provider found that a mail comes from the domain in its From."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ticket_agent.base.mail.headers import addresses
from ticket_agent.base.mail.message import Authentication
from ticket_agent.base.mail.mime import Part

_PROPERTIES = {"dmarc": ["header.from"], "dkim": ["header.d", "header.i"], "spf": ["smtp.mailfrom", "smtp.helo"]}
_LISTS_VERDICT = "x-original-authentication-results"
_PRIVATE = (".internal", ".local", ".localdomain", ".lan")


class Check(NamedTuple):
    method: str
    result: str
    # A domain, or an address in it.
    identity: str


def authentication_of(root: Part) -> Authentication:
    """Only the topmost verdict can be the provider's. Lower ones may be forged, so only their failures count."""
    headers = [_checks(value) for value in root.all("authentication-results")]
    top = verdict(root, headers[0] if headers else [])
    if top == "fail" or (top == "pass" and _was_added_on_arrival(root)):
        return top
    # Some servers write a header for each method.
    return "fail" if any(verdict(root, checks) == "fail" for checks in headers[1:5]) else "unknown"


def _failed_before_the_list(root: Part) -> bool:
    """A Google Group signs whatever it passes on, and records its verdict on the original in a header of its own."""
    results = {(check.method, check.result) for value in root.all(_LISTS_VERDICT) for check in _checks(value)}
    return ("dmarc", "fail") in results


def _was_added_on_arrival(root: Part) -> bool:
    """Whether the provider wrote the topmost verdict. If the provider wrote none, that verdict is the sender's.

    A provider puts its verdict above one of its own Received lines, or directly below them and under its own name.
    """
    at = next(at for at, (name, _) in enumerate(root.fields) if name == "authentication-results")
    above, below = _receivers(root.fields[:at]), _receivers(root.fields[at:])
    if not above or below[:1] == above[:1]:
        return True
    author = _without_comments(root.get("authentication-results")).partition(";")[0].split()[:1]
    return set(above) == {_organisation(name) for name in author}


def _receivers(fields: Sequence[tuple[str, bytes]]) -> list[str]:
    """The organisations that received the mail, latest first. Hosts on a private network belong to none."""
    lines = [_without_comments(value[:1000].decode("latin-1").lower()) for name, value in fields if name == "received"]
    hosts = (re.search(r"(?<!\S)by\s++([\w.-]{1,250}\.[a-z]{2,24})(?![\w-])", line) for line in lines[:50])
    return [_organisation(host[1]) for host in hosts if host and not host[1].endswith(_PRIVATE)]


def _organisation(host: str) -> str:
    domain = ".".join(host.lower().split(".")[-2:])
    # Amazon SES receives under one name, and writes its verdict under another.
    return "amazonaws.com" if domain == "amazonses.com" else domain


def verdict(root: Part, checks: Sequence[Check]) -> Authentication:
    senders = {address.email.rpartition("@")[2] for address in addresses(root.all("from"))}
    results = {(check.method, check.result) for check in checks}
    # With two senders, the provider may have checked one while we show the other.
    if ("dmarc", "fail") in results or len(senders) > 1 or _failed_before_the_list(root):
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
    """Parses Authentication-Results. Microsoft omits the server's name at the start, so every clause is read alike."""
    checks = []
    for clause in _without_comments(header.lower()).split(";")[:50]:
        if found := re.match(r"\s*+(\w++)(?:/\d)?\s*+=\s*+(\w+)", clause):
            values = dict(re.findall(r"(?<!\S)(\w++\.\w++)=(\S+)", clause)[::-1])
            identity = next((values[name] for name in _PROPERTIES.get(found[1], []) if name in values), "")
            checks.append(Check(found[1], found[2], identity))
    return checks


def _without_comments(header: str) -> str:
    """Drops comments and quoted strings. They repeat the sender's text, which could be made to look like a result."""
    kept = []
    depth = 0
    for token in re.findall(r'\\.|"(?:[^"\\]|\\.)*+"?|[()]|[^"\\()]+', header):
        if token in ("(", ")"):
            depth = max(0, depth + (1 if token == "(" else -1))
        elif not depth:
            kept.append(token.strip('"') if re.fullmatch(r'"[\w.@+-]*"|[^"\\]+', token) else "")
    return "".join(kept)
