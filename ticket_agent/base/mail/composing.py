"""Outgoing mail. The same arguments give the same bytes, so a retry is the same mail."""

import hashlib
import html
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from uuid import UUID

import idna

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail import phrases
from ticket_agent.base.mail.headers import is_address, one_line, without_controls
from ticket_agent.base.mail.message import Address, File

_MOST_REFERENCES = 20
# This module folds headers itself. The library would turn a long message id into encoded words, which breaks threading,
# and would decode what only looks like an encoded word in a customer's name or subject.
_POLICY = SMTP.clone(refold_source="none", cte_type="7bit")
_LINK = re.compile(r"(https?://[^\s<>\"，。]*[^\s<>\"，。.,;:!?)'\]])")


def message_id_for(delivery_id: UUID, sender: Address) -> str:
    return f"<{delivery_id.hex}@{deliverable(sender.email).rpartition('@')[2]}>"


def reply_subject(subject: str) -> str:
    subject = one_line(subject, 500)
    return subject if phrases.REPLY_SUBJECT.match(subject) else f"Re: {subject}".strip()


def deliverable(email: str) -> str:
    """Returns the address with its domain in ASCII. Raises InvalidInput if it is not an address."""
    local, _, domain = email.strip().rpartition("@")
    with suppress(idna.IDNAError):
        if is_address(email.strip()) and "=?" not in email:
            return f"{local}@{domain if domain.isascii() else idna.encode(domain, uts46=True).decode()}"
    raise InvalidInput(f"{one_line(email, 100)} is not an e-mail address.")


def compose(
    *,
    sender: Address,
    to: Address,
    subject: str,
    text: str,
    message_id: str,
    date: datetime,
    cc: Sequence[Address] = (),
    signature: str = "",
    in_reply_to: str | None = None,
    references: Sequence[str] = (),
    attachments: Sequence[File] = (),
    automatic: bool = False,
) -> EmailMessage:
    """With `in_reply_to`, the subject gets a "Re:". `references` are those of the mail that is being answered."""
    copied = {deliverable(address.email).lower(): address for address in cc}
    copied.pop(deliverable(to.email).lower(), None)
    thread = [found for found in dict.fromkeys([*references, in_reply_to or ""]) if re.fullmatch(r"<[!-~]+>", found)]
    headers = {
        "From": _mailbox(sender),
        "To": _mailbox(to),
        "Cc": ",\n ".join(map(_mailbox, copied.values())),
        "Subject": _encoded(reply_subject(subject) if in_reply_to else one_line(subject, 500)),
        "Date": format_datetime(date),
        "Message-ID": message_id,
        "In-Reply-To": in_reply_to if in_reply_to in thread else "",
        "References": "\n ".join(thread[:1] + thread[1:][1 - _MOST_REFERENCES :]),
        "Auto-Submitted": "auto-replied" if automatic else "",
        "X-Auto-Response-Suppress": "All" if automatic else "",
    }
    # The headers need UTF-8 only if an address has letters beyond ASCII before its "@".
    message = EmailMessage(_POLICY.clone(utf8=not all(value.isascii() for value in headers.values() if value)))
    for name, value in headers.items():
        if value:
            message.set_raw(name, value)

    body = without_controls(text).strip()
    if signature.strip():
        body += f"\n\n-- \n{without_controls(signature).strip()}"
    message.set_content(body, cte="quoted-printable")
    message.add_alternative(_as_html(body), subtype="html", cte="quoted-printable")
    for file in attachments:
        _attach(message, file)
    # Boundaries come from the message id so that retries are equal. No encoded content can hold their "=_".
    stem = hashlib.sha256(message_id.encode()).hexdigest()[:24]
    for number, part in enumerate(part for part in message.walk() if part.is_multipart()):
        part.set_boundary(f"=_{number}_{stem}")
    return message


def _mailbox(address: Address) -> str:
    name, email = one_line(address.name, 100), deliverable(address.email)
    if not name:
        return email
    plain = name.isascii() and not re.search(r'=\?|["\\]', name)
    return f'"{name}" <{email}>' if plain else f"{_encoded_words(name)}\n <{email}>"


def _encoded(text: str) -> str:
    return Header(text, header_name="Subject").encode() if text.isascii() and "=?" not in text else _encoded_words(text)


def _encoded_words(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode()


def _as_html(text: str) -> str:
    # Splitting puts the links at the odd places.
    pieces = [html.escape(piece) for piece in _LINK.split(text)]
    pieces[1::2] = [f'<a href="{link}">{link}</a>' for link in pieces[1::2]]
    lines = "<br>\n".join("".join(pieces).replace("  ", " &nbsp;").splitlines())
    return f'<!doctype html>\n<html><body><div dir="auto">{lines}</div></body></html>'


def _attach(message: EmailMessage, file: File) -> None:
    # Mails and multiparts may not be sent as base64, and any other encoding could alter them.
    known = re.fullmatch(r"(?!message|multipart)([\w.+-]+)/([\w.+-]+)", file.content_type.lower(), re.ASCII)
    maintype, subtype = known.groups() if known else ("application", "octet-stream")
    name = one_line(file.name, 200).replace("=?", "=_") or "file"
    message.add_attachment(file.content or b"", maintype=maintype, subtype=subtype, filename=name)
