"""A mail once it is read. Every text in it is storable, and message ids keep their angle brackets."""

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
    # Of the mail that did not arrive.
    message_ids: list[str]
    # One may be an address that a recipient's mail is forwarded to.
    recipients: list[str]
    words: str
    # False for a warning that the server is still trying.
    failed: bool
    # Each as the mail addressed them, where the report says so. A mail's key is made of the other fields' `repr`.
    addressed: list[str] = field(default_factory=list, repr=False, compare=False)


@dataclass(frozen=True)
class Mail:
    # Equal for two deliveries of one mail.
    key: str
    message_id: str | None
    # In the order in which to match them.
    parents: list[str]
    # Oldest first. A reply's References are these, then `message_id`.
    references: list[str]
    sender: Address | None
    reply_to: list[Address]
    # Whom a mailing list says it has the mail from, when it has put its own address in From. Anyone can write these.
    original_senders: list[Address]
    # Such as "help.example.org".
    list_id: str
    to: list[Address]
    cc: list[Address]
    subject: str
    date: datetime | None
    # What it adds to its conversation.
    text: str
    # The mail's own text with its quotations, and that of attached mails. A bounce has neither.
    body: str
    forwards: list[str]
    # Whether the body repeats earlier mail.
    quotes: bool
    kind: Kind
    bounce: Bounce | None
    # What shows that a machine sent it, such as "Auto-Submitted: auto-generated". It may still be a real request.
    automation: list[str]
    # The same for the headers that a mailing list adds to whatever it passes on.
    list_marks: list[str]
    authentication: Authentication
    files: list[File]
    unreadable: str | None

    @property
    def automated(self) -> bool:
        """Such mail must never get an automatic reply."""
        return self.kind != "message" or bool(self.automation or self.list_marks)
