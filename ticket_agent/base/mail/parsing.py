"""The one parser for mail, however it arrived."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from dataclasses import replace

from ticket_agent.base.mail import automated, phrases
from ticket_agent.base.mail.authenticity import authentication_of
from ticket_agent.base.mail.bodies import CUT, Body, forwarded_text
from ticket_agent.base.mail.headers import addresses, decode_header, message_ids, parse_date
from ticket_agent.base.mail.message import Address, Bounce, File, Kind, Mail
from ticket_agent.base.mail.mime import Part, Splitter
from ticket_agent.base.mail.quote_marks import Passage, passages_of
from ticket_agent.base.mail.quotes import new_text
from ticket_agent.base.mail.word_matching import KnownText

LARGEST_MAIL = 50 * 1024 * 1024
LONGEST_TEXT = 50_000
LONGEST_SUBJECT = 1_000
NO_TEXT = "[This mail has no new text.]"
_MOST_FORWARDS = 3
_PLACEHOLDER_HEADER = "X-Ticket-Agent-Unread"

log = logging.getLogger(__name__)


def parse_mail(raw: bytes) -> Mail:
    """Never raises. A mail that cannot be read whole comes back with `unreadable` set, and with all that was read."""
    if len(raw) > LARGEST_MAIL:
        raw = placeholder_mail(raw, too_large(len(raw)))
    for headers_only in (False, True):
        try:
            return _parse(placeholder_mail(raw, "Its body is damaged.") if headers_only else raw)
        except Exception as error:
            # One mail must never block a mailbox. The error's message could hold the customer's text.
            log.error("A mail could not be parsed: %s", type(error).__name__)
    return replace(_parse(placeholder_mail(b"", "It is damaged.")), key=hashlib.sha256(raw).hexdigest())


def compare_with_thread(mail: Mail, earlier: Iterable[str]) -> Mail:
    """Compares what the mail quotes with the texts of its thread, so that words typed into a quotation are kept."""
    own = new_text(_passages(mail.body, mail.subject, has_parents=True), KnownText(earlier))
    return replace(mail, text=_text([own, *mail.forwards], mail.unreadable))


def original_text(raw: bytes) -> str:
    """The mail for staff to read: its headers as they came, and its body with all quotations."""
    headers = re.split(rb"\r?\n\r?\n", raw[:100_000], maxsplit=1)[0].decode(errors="replace")
    return f"{headers}\n\n{Body(Splitter().split(raw)).text}"


def placeholder_mail(start: bytes, reason: str) -> bytes:
    """Makes a mail with the headers at the beginning of `start`. It parses as unreadable for the given reason."""
    headers = re.split(rb"\r?\n\r?\n", start[:1_000_000], maxsplit=1)[0].strip()
    lines = [f"{_PLACEHOLDER_HEADER}: {reason}".encode(), b"Content-Type: text/plain", headers]
    return b"\r\n".join(filter(None, lines)) + b"\r\n\r\n"


def too_large(size: int) -> str:
    return f"It has {size:,} bytes, and the limit is {LARGEST_MAIL >> 20} MiB."


def _parse(raw: bytes) -> Mail:
    splitter = Splitter()
    root = splitter.split(raw)
    body = Body(root)
    subject = decode_header(root.get("subject"), LONGEST_SUBJECT)
    sender = next(iter(addresses(root.all("from")) or addresses(root.all("sender"))), None)
    message_id = next(iter(message_ids(root.get("message-id"))), None)
    replied = message_ids(root.get("in-reply-to"))
    references = message_ids(root.get("references")) or replied[:1]
    bounce = automated.read_bounce(root, subject, body.text, splitter)
    kind: Kind = "bounce" if bounce else "auto_reply" if automated.is_auto_reply(root, subject) else "message"
    parents = dict.fromkeys([*(bounce.message_ids if bounce else []), *replied, *reversed(references)])

    passages = [] if bounce else _passages(body.text, subject, has_parents=bool(parents))
    if bounce:
        own, forwards = automated.notice_of(body.text) or bounce.words, []
    else:
        own = new_text(passages)
        forwards = [forwarded_text(mail, splitter) for mail in body.attached_mails[:_MOST_FORWARDS]]
    unreadable = _why_unreadable(root, body, splitter)
    list_id = re.search(r"<([^<>]*)>|^(\S+)$", root.get("list-id")[:1000])

    return Mail(
        key=_key(root, body, sender, message_id, subject, bounce),
        message_id=message_id,
        parents=[parent for parent in parents if parent != message_id],
        references=references,
        sender=sender,
        reply_to=addresses(root.all("reply-to")),
        original_senders=addresses(root.all("x-original-from")) or addresses(root.all("x-original-sender")),
        list_id=(list_id[1] or list_id[2] or "").lower() if list_id else "",
        to=addresses(root.all("to")),
        cc=addresses(root.all("cc")),
        subject=subject,
        date=parse_date(root.get("date")),
        # A mail that is all quotation may have answers typed into it, so keep it until it is compared with its thread.
        text=_text([own or body.text, *forwards], unreadable),
        body="" if bounce else body.text,
        forwards=forwards,
        quotes=any(passage.quoted for passage in passages),
        kind=kind,
        bounce=bounce,
        automation=automated.automation(root, sender, subject),
        list_marks=automated.list_marks(root),
        authentication=authentication_of(root),
        files=body.files if own or forwards or unreadable else [_as_content(file) for file in body.files],
        unreadable=unreadable,
    )


def _text(pieces: list[str], unreadable: str | None) -> str:
    text = "\n\n".join(pieces).strip()
    if unreadable:
        text = f"[This mail could not be read{' whole' if text else ''}. {unreadable}]\n\n{text}".strip()
    half = (LONGEST_TEXT - len(CUT) - 4) // 2
    return (text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n\n{CUT}\n\n{text[-half:]}") or NO_TEXT


def _passages(text: str, subject: str, *, has_parents: bool) -> list[Passage]:
    # Outlook marks a forward as it marks a reply, so only the subject tells them apart.
    if phrases.FORWARD_SUBJECT.match(subject):
        return [Passage(text.split("\n"))]
    return passages_of(text, is_reply=has_parents or bool(phrases.REPLY_SUBJECT.match(subject)))


def _as_content(file: File) -> File:
    """In a mail without words, even a small picture is the message."""
    return replace(file, decorative=False) if file.content_type.startswith("image/") else file


def _why_unreadable(root: Part, body: Body, splitter: Splitter) -> str | None:
    types = {part.content_type for part in root.walk()}
    if reason := root.get(_PLACEHOLDER_HEADER.lower()):
        return decode_header(reason, 200)
    if splitter.overflowed:
        return "It has too many parts or headers, or they are nested too deeply."
    if "multipart/encrypted" in types or body.text.startswith("-----BEGIN PGP MESSAGE-----"):
        return "It is encrypted with PGP."
    if root.content_type in ("application/pkcs7-mime", "application/x-pkcs7-mime"):
        return "It is encrypted or sealed with S/MIME."
    if "application/ms-tnef" in types and not body.text:
        return "It is in Outlook's own format, winmail.dat."
    if not any(root.has(name) for name in ("from", "sender", "subject", "to", "return-path")):
        return "It lacks the headers of a mail."
    if body.text.count("\ufffd") > max(10, len(body.text) // 5):
        return "Its text is damaged."
    return None


def _key(root: Part, body: Body, sender: Address | None, id: str | None, subject: str, bounce: Bounce | None) -> str:
    """A digest by which a repeated delivery is recognised. It leaves out headers that servers add or rewrite."""
    identity = [sender.email if sender else None, id, subject, repr(bounce) if bounce else None]
    circumstances = [root.get(name) for name in (("reply-to",) if id else ("date", "to", "reply-to", "in-reply-to"))]
    # Line ends in a file that is not base64 change with the way by which the mail came.
    files = [hashlib.sha256((file.content or b"").replace(b"\r", b"")).hexdigest() + file.name for file in body.files]
    # The content counts even if there is a Message-ID, because some mail programs give every mail the same id.
    facts = [identity, circumstances, "".join(body.text.split()), files, root.get(_PLACEHOLDER_HEADER.lower())]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
