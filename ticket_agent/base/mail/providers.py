"""Mail as Postmark, Mailgun and SendGrid post it. The names of the request's headers must be in lower case.

Each provider's verdict on the sender replaces the parser's. Providers add no Authentication-Results header, so such a
header in the mail may be the sender's own.
"""

import base64
import hashlib
import hmac
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from ticket_agent.base.errors import InvalidInput, NotAuthenticated
from ticket_agent.base.mail.authenticity import Check, authentication_of, verdict
from ticket_agent.base.mail.message import Authentication, Mail
from ticket_agent.base.mail.mime import Part, Splitter
from ticket_agent.base.mail.parsing import parse_mail
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.decoding import decode_mail

# Mailgun retries for eight hours, and does not say that it signs anew. Remember tokens for longer than this.
MAILGUN_SIGNATURE_SECONDS = 12 * 3600
_MOST_FIELDS = 1_000


@dataclass(frozen=True)
class PostedMail:
    raw: bytes
    authentication: Authentication

    def parse(self) -> Mail:
        return replace(parse_mail(self.raw), authentication=self.authentication)


def postmark(headers: Mapping[str, str], body: bytes) -> PostedMail:
    try:
        post = json.loads(body)
        listed = [(str(header["Name"]), str(header["Value"])) for header in post.get("Headers") or []]
        raw = storable(post["RawEmail"]).encode() if post.get("RawEmail") else _rebuild_postmark(post, listed)
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        raise InvalidInput("The body is not the JSON of Postmark's inbound webhook.") from None
    # X-Spam-Tests lists SpamAssassin's results. DKIM_VALID_AU means a valid signature of the domain in From.
    reports = [set(re.findall(r"\w+", value)) for name, value in listed if name.lower() == "x-spam-tests"]
    spf = next((value.lower() for name, value in listed if name.lower() == "received-spf"), "")
    envelope = re.search(r"envelope-from=\"?<?([^\s;\">]+)", spf)
    checks = [Check("spf", spf.partition(" ")[0], envelope[1] if envelope else "")]
    if reports and all("DKIM_VALID_AU" in report for report in reports):
        checks.append(Check("dmarc", "pass", ""))
    return _with_verdict(raw, checks)


def _rebuild_postmark(post: dict[str, Any], listed: list[tuple[str, str]]) -> bytes:
    own = [(name, post.get(name.replace("-", "")) or "") for name in ("To", "Cc", "Reply-To", "Subject", "Date")]
    full = post.get("FromFull") or {}
    name = re.sub(r'["\\]', "", full.get("Name") or "")
    sender = f'"{name}" <{full["Email"]}>' if full.get("Email") else post["From"]
    files = [
        _file(
            file.get("Name") or "",
            file.get("ContentType") or "",
            base64.b64decode(file.get("Content") or file.get("Data") or ""),
            file.get("ContentID") or "",
        )
        for file in post.get("Attachments") or []
    ]
    given = {"from", *(name.lower() for name, value in own if value)}
    fields = [*(pair for pair in listed if pair[0].lower() not in given), ("From", sender), *own]
    return _rebuild(fields, post.get("TextBody") or "", post.get("HtmlBody") or "", files)


def verify_mailgun(headers: Mapping[str, str], body: bytes, signing_key: str, *, now: float) -> str:
    """Returns the signed token. The signature does not cover the mail, so never accept a token for a second mail."""
    form = _form(headers, body)
    timestamp, token, signature = (_value(form, name) for name in ("timestamp", "token", "signature"))
    expected = hmac.new(signing_key.encode(), timestamp + token, hashlib.sha256).hexdigest().encode()
    # The timestamp must have a fixed length, or moving digits to the token could make a used token look new.
    well_formed = re.fullmatch(rb"\d{10}", timestamp) and re.fullmatch(rb"[!-~]{1,200}", token)
    if not (signing_key and well_formed and hmac.compare_digest(expected, signature)):
        raise NotAuthenticated("The signature does not match Mailgun's webhook signing key.")
    if abs(now - int(timestamp)) > MAILGUN_SIGNATURE_SECONDS:
        raise NotAuthenticated("Mailgun's signature is too old, or this machine's clock is wrong.")
    return token.decode()


def mailgun(headers: Mapping[str, str], body: bytes) -> PostedMail:
    form = _form(headers, body)
    raw = _value(form, "body-mime")
    if not raw:
        raise InvalidInput("There is no body-mime field. Mailgun sends it when the route's URL ends in mime.")
    root = Splitter().split(raw)

    def reported(name: str) -> str:
        values = {value.lower() for value in root.all(name)} or {decode_mail(_value(form, name)).lower()}
        # If the header has different values, the sender has forged one of them.
        return values.pop() if len(values) == 1 else "fail"

    # Mailgun's result does not say which signature it is for, so it counts only if all signatures have one domain.
    signers = {found for value in root.all("dkim-signature") for found in re.findall(r"(?:^|;)\s*d=([\w.-]+)", value)}
    checks = [
        Check("spf", reported("x-mailgun-spf"), decode_mail(_value(form, "sender"))),
        Check("dkim", reported("x-mailgun-dkim-check-result"), signers.pop() if len(signers) == 1 else ""),
    ]
    return _with_verdict(raw, checks)


def sendgrid(headers: Mapping[str, str], body: bytes) -> PostedMail:
    form = _form(headers, body)
    if not (_value(form, "email") or _value(form, "headers")):
        raise InvalidInput("The form has neither the email nor the headers field of SendGrid's Inbound Parse.")
    envelope = str(_json_object(form, "envelope").get("from", ""))
    signatures = re.findall(r"@([\w.-]++) ?: ?(\w+)", decode_mail(_value(form, "dkim")[:2000]))
    checks = [Check("dkim", result.lower(), domain) for domain, result in signatures]
    checks.append(Check("spf", decode_mail(_value(form, "spf")).strip().lower(), envelope))
    return _with_verdict(_value(form, "email") or _rebuild_sendgrid(form), checks)


def _rebuild_sendgrid(form: dict[str, Part]) -> bytes:
    charsets = _json_object(form, "charsets")
    text, html = (decode_mail(_value(form, name), str(charsets.get(name, ""))) for name in ("text", "html"))
    content_ids = {str(name): content_id for content_id, name in _json_object(form, "content-ids").items()}
    files = [
        _file(
            part.parameter("filename", "content-disposition"),
            part.content_type,
            bytes(part.body),
            content_ids.get(name, ""),
        )
        for name, part in form.items()
        if re.fullmatch(r"attachment\d+", name)
    ]
    fields = Splitter().split(_value(form, "headers")).fields
    return _rebuild([(name.title(), decode_mail(value)) for name, value in fields], text, html, files)


def _with_verdict(raw: bytes, checks: Sequence[Check]) -> PostedMail:
    root = Splitter().split(raw)
    found = verdict(root, checks)
    # A mailbox that forwards to the provider has judged the mail too, and its failure stands.
    return PostedMail(raw, "fail" if found == "unknown" and authentication_of(root) == "fail" else found)


def _form(headers: Mapping[str, str], body: bytes) -> dict[str, Part]:
    """Parses a form into bytes. A web framework would decode the values as UTF-8, which damages eight-bit mail."""
    content_type = headers.get("content-type", "")
    if content_type.lower().startswith("multipart/form-data"):
        parts = Splitter().split(f"Content-Type: {content_type}\r\n\r\n".encode() + body).children
        return {part.parameter("name", "content-disposition").lower(): part for part in reversed(parts)}
    if content_type.lower().startswith("application/x-www-form-urlencoded"):
        pairs = (pair.partition(b"=") for pair in reversed(body.split(b"&", _MOST_FIELDS)))
        return {
            name[:100].decode("latin-1").lower(): Part([], memoryview(_unquoted(value))) for name, _, value in pairs
        }
    raise InvalidInput("The body must be a form, multipart or URL-encoded.")


def _unquoted(value: bytes) -> bytes:
    # Unquote in pieces, because the library makes an object of every escape. No piece ends inside an escape.
    pieces = re.finditer(rb"(?s).{1,65536}[^%]{0,2}", value.replace(b"+", b" "))
    return b"".join(unquote_to_bytes(piece[0]) for piece in pieces)


def _value(form: dict[str, Part], name: str) -> bytes:
    return bytes(form[name].body) if name in form else b""


def _json_object(form: dict[str, Part], name: str) -> dict[str, Any]:
    try:
        value = json.loads(_value(form, name))
    except ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def _rebuild(fields: Sequence[tuple[str, str]], text: str, html: str, files: Sequence[bytes]) -> bytes:
    """Rebuilds MIME from a mail that a provider took apart, so that there is one parser and an original to keep.

    Headers are written as they came, in UTF-8. The standard library would refuse many headers that real mail has.
    """
    kept = [
        _header(name, value)
        for name, value in fields
        if value and re.fullmatch(r"[!-9;-~]+", name) and not name.lower().startswith(("content-", "mime-version"))
    ]
    bodies = [
        _leaf([_header("Content-Type", f"text/{subtype}; charset=utf-8")], storable(body).encode())
        for subtype, body in (("plain", text), ("html", html))
    ]
    parts = [_multipart("alternative", bodies), *files]
    return b"".join([*kept, b"MIME-Version: 1.0\r\n", _multipart("mixed", parts)])


def _header(name: str, value: str) -> bytes:
    return f"{name}: {' '.join(storable(value).split())}\r\n".encode()


def _file(name: str, content_type: str, content: bytes, content_id: str) -> bytes:
    disposition = "inline" if content_id else "attachment"
    plain_type = re.match(r"(?i)(?!multipart/)[\w.+-]+/[\w.+-]+", content_type)
    headers = [
        _header("Content-Type", plain_type[0] if plain_type else "application/octet-stream"),
        _header("Content-Disposition", f"{disposition}; filename*=utf-8''{quote(storable(name) or 'file')}"),
    ]
    if content_id:
        headers.append(_header("Content-ID", f"<{content_id.strip('<>')}>"))
    return _leaf(headers, content)


def _leaf(headers: list[bytes], content: bytes) -> bytes:
    encoded = base64.encodebytes(content).replace(b"\n", b"\r\n")
    return b"".join([*headers, b"Content-Transfer-Encoding: base64\r\n\r\n", encoded])


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    # A fixed boundary is safe, because every part is in base64, which cannot hold "=_".
    mark = f"--=_{subtype}".encode()
    heading = _header("Content-Type", f'multipart/{subtype}; boundary="=_{subtype}"')
    return b"".join([heading, *(b"\r\n" + mark + b"\r\n" + part for part in parts), b"\r\n" + mark + b"--\r\n"])
