"""A parsed mail. Every text in it is fit to store, and message ids keep their angle brackets."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Kind = Literal["message", "auto_reply", "bounce"]
Authentication = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class Address:
    email: str
    name: str = ""


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    # None when the file was too large to keep.
    content: bytes | None
    # A logo or a cryptographic signature: nothing that a person needs to look at.
    decorative: bool = False


@dataclass(frozen=True)
class Bounce:
    # The ids of the mail that did not arrive.
    message_ids: list[str]
    # These may include an address that a recipient's mail is forwarded to.
    recipients: list[str]
    words: str
    # False for a warning that the server is still trying.
    failed: bool
    # The recipients as the mail addressed them. It is left out of `repr`, which goes into the stored `Mail.key`.
    addressed: list[str] = field(default_factory=list, repr=False, compare=False)


@dataclass(frozen=True)
class Mail:
    # Two deliveries of one mail have the same key.
    key: str
    message_id: str | None
    # The ids of the mails that this mail may answer, the likeliest first.
    parents: list[str]
    # Oldest first. A reply's References are these, then `message_id`.
    references: list[str]
    sender: Address | None
    reply_to: list[Address]
    # The senders that a mailing list names when it puts its own address in From. Anyone can forge these headers.
    original_senders: list[Address]
    # Such as "help.example.org".
    list_id: str
    to: list[Address]
    cc: list[Address]
    subject: str
    date: datetime | None
    # The new text that the mail adds to its conversation.
    text: str
    # The mail's whole text with its quotations, and the texts of attached mails. A bounce has neither.
    body: str
    forwards: list[str]
    # Whether the body repeats earlier mail.
    quotes: bool
    kind: Kind
    bounce: Bounce | None
    # The signs that a machine sent the mail, such as "Auto-Submitted: auto-generated". It may still be a real request.
    automation: list[str]
    # The headers that show that a mailing list passed the mail on.
    list_marks: list[str]
    authentication: Authentication
    files: list[File]
    unreadable: str | None
