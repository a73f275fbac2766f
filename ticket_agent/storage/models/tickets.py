"""Tickets, with their messages, attachments and search words."""

from datetime import datetime
from typing import Any, Literal, TypedDict
from uuid import UUID

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Identity, Index, Text, literal_column, text
from sqlalchemy.dialects.postgresql import JSONB, TSVECTOR
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.statuses import OPEN, StateMachine, Status
from ticket_agent.storage.models.triage import Priority
from ticket_agent.storage.types import Draft

Author = Literal["customer", "staff", "assistant"]
MessageKind = Literal["message", "note", "auto_reply", "bounce"]


class Unsent(TypedDict):
    """A reviewer's reply that did not go out, or may not have arrived."""

    actor: str
    reason: Reason
    # True if nothing was sent. Otherwise the reason says what became of the reply.
    held_back: bool


class Ticket(StateMachine, Base):
    moves_by = "status", "ticket"
    __tablename__ = "tickets"
    __table_args__ = (
        CheckConstraint("status IN ('queued', 'review', 'sending', 'answered', 'closed')", name="status"),
        CheckConstraint("(status = 'review') = (review_reason IS NOT NULL)", name="review_has_reason"),
        Index(None, "customer_key", "conversation", unique=True),
        Index(None, "customer_key", "number"),
        Index(None, "status", "number"),
        Index(None, "conversation", postgresql_where=text("channel = 'chatwoot'")),
        Index("tickets_by_mail_idx", "number", postgresql_where=text("channel = 'email'")),
        Index(None, "due_at", postgresql_where=text("status = 'review'")),
        Index(None, "assignee_id", postgresql_where=text("assignee_id IS NOT NULL")),
        Index("tickets_failed_idx", "number", postgresql_where=text("failure IS NOT NULL")),
        Index("tickets_unsent_idx", "number", postgresql_where=text("unsent IS NOT NULL")),
    )

    id: Mapped[UUID] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(BigInteger, Identity(), unique=True)
    # A channel's name, or "api", "demo" or "test".
    channel: Mapped[str] = mapped_column(Text)
    customer_key: Mapped[str]
    customer: Mapped[dict[str, Any]]
    # Whether the latest message is known to be the requester's own. If not, the ticket gets no memory and no tools.
    verified: Mapped[bool] = mapped_column(default=False)
    conversation: Mapped[str | None]
    subject: Mapped[str]
    # What the channel needs in order to answer, such as a mail's threading headers.
    route: Mapped[dict[str, Any] | None]

    status: Mapped[Status] = mapped_column(Text, default="queued")
    # Every change that staff must have seen before they act raises the revision.
    revision: Mapped[int] = mapped_column(default=1)
    # The revision of the customer's latest message, and the one up to which messages are answered or closed.
    asked_revision: Mapped[int] = mapped_column(default=1)
    settled_revision: Mapped[int] = mapped_column(default=0)
    # Set once the unanswered messages have been in review. From then on, only a person may answer them.
    needs_person: Mapped[bool] = mapped_column(default=False)

    # The thread's latest checkpoint. Ids come from the writer's clock, so the largest id need not be the latest.
    checkpoint_id: Mapped[str | None]
    # These fields are copied from the latest checkpoint, in the transaction that writes it.
    category: Mapped[str | None]
    confidence: Mapped[float | None]
    priority: Mapped[Priority] = mapped_column(Text, default="normal")
    language: Mapped[str | None]
    classifier_version: Mapped[int | None]
    review_reason: Mapped[Reason | None]
    draft: Mapped[Draft | None] = mapped_column(JSONB(none_as_null=True))
    matches: Mapped[list[Any] | None] = mapped_column(JSONB(none_as_null=True))

    # The draft's other inputs: look-ups, past messages, and the conversation's facts and summary.
    background: Mapped[dict[str, Any] | None]

    assignee_id: Mapped[int | None] = mapped_column(ForeignKey(User.id))
    snoozed_until: Mapped[datetime | None]
    taken_over: Mapped[bool] = mapped_column(default=False)
    spam: Mapped[bool] = mapped_column(default=False)
    # What went wrong with the model, a run or a delivery, until the ticket gets past it.
    failure: Mapped[Reason | None]
    # The reviewer who wrote this reply is warned on every page until someone deals with it.
    unsent: Mapped[Unsent | None] = mapped_column(JSONB(none_as_null=True))

    created_at: Mapped[Timestamp]
    # When the first unanswered message came. The deadline, `due_at`, is computed from it when the ticket enters review.
    waiting_since: Mapped[Timestamp]
    due_at: Mapped[datetime | None]
    escalated: Mapped[bool] = mapped_column(default=False)
    told_to_wait: Mapped[bool] = mapped_column(default=False)
    # Set once the ticket has been in review or decided on. Rules no longer apply to it.
    seen_by_staff: Mapped[bool] = mapped_column(default=False)
    # These fields are kept for the insights page.
    was_late: Mapped[bool] = mapped_column(default=False)
    was_reopened: Mapped[bool] = mapped_column(default=False)
    first_reply_at: Mapped[datetime | None]
    input_tokens: Mapped[int] = mapped_column(default=0)
    output_tokens: Mapped[int] = mapped_column(default=0)
    # What the next alert should say of this ticket.
    unannounced: Mapped[Literal["new", "overdue"] | None] = mapped_column(Text)

    @property
    def is_test(self) -> bool:
        """Whether this is a conversation in `ticket-agent chat`."""
        return self.channel == "test"

    @property
    def customer_name(self) -> str:
        return name_of(self.customer)


def name_of(customer: dict[str, Any]) -> str:
    return str(customer.get("name") or customer.get("email") or customer["id"])


# The value is a literal and not a parameter, because Postgres uses a partial index only when it can see the value.
IN_REVIEW = Ticket.status == literal_column("'review'")
IS_OPEN = Ticket.status.in_(OPEN)
TEST_KEY_PREFIX = "test "
IS_TEST = Ticket.channel == "test"


class TicketWords(Base):
    """A ticket's words for search. They have their own table, or every update of a ticket would index them again."""

    __tablename__ = "ticket_words"
    __table_args__ = (Index(None, "words", postgresql_using="gin"),)

    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), primary_key=True)
    words: Mapped[str] = mapped_column(TSVECTOR)


class Message(Base):
    __tablename__ = "messages"
    __table_args__ = (
        Index(None, "ticket_id", "id"),
        # Only mail lets someone write on another customer's ticket, so only mail needs this index.
        Index(None, "writer_key", postgresql_where=text("has_original")),
        Index(None, "delivery_key", "submitter", unique=True, postgresql_where=text("delivery_key IS NOT NULL")),
    )

    id: Mapped[Serial]
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey("tickets.id", ondelete="CASCADE"))
    revision: Mapped[int]
    author: Mapped[Author] = mapped_column(Text)
    # Who wrote or approved a staff message.
    actor: Mapped[str | None]
    # Who wrote a customer's message, in the form of `Ticket.customer`. Correcting the requester does not change it.
    writer: Mapped[dict[str, Any] | None]
    writer_key: Mapped[str | None]
    # What proved who wrote it, such as "signature", "token", "sender verdict" or "staff".
    verified_by: Mapped[str | None] = mapped_column(Text)
    kind: Mapped[MessageKind] = mapped_column(Text, default="message")
    text: Mapped[str]
    # The sender's id for this delivery, by which a repeat is recognised.
    delivery_key: Mapped[str | None]
    # The API token that sent the key, since each token has its own keys. Empty for a key of the whole installation.
    submitter: Mapped[str] = mapped_column(server_default="")
    # A hash of all that the sender posted. It shows when a delivery key is used again for different content.
    fingerprint: Mapped[int | None] = mapped_column(BigInteger)
    # Why the message must not be answered automatically, as far as its channel can tell.
    caution: Mapped[Reason | None]
    has_original: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Timestamp]


class Attachment(Base):
    __tablename__ = "attachments"

    id: Mapped[Serial]
    ticket_id: Mapped[UUID] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    # None for a file that staff attached, until the reply that carries it is delivered.
    message_id: Mapped[int | None] = mapped_column(ForeignKey(Message.id, ondelete="CASCADE"), index=True)
    name: Mapped[str]
    content_type: Mapped[str]
    # 0 for a file that was too large to keep.
    size: Mapped[int]
    is_photo: Mapped[bool] = mapped_column(default=False)
    content: Mapped[bytes] = mapped_column(deferred=True)
