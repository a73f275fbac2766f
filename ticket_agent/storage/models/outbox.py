from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import CheckConstraint, ForeignKey, Index, Text, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.base.reasons import Reason, explain
from ticket_agent.storage.models.base import Base, Leased, Serial, Timestamp
from ticket_agent.storage.models.statuses import OutboxState, StateMachine
from ticket_agent.storage.models.tickets import Channel, Ticket
from ticket_agent.storage.types.drafts import Draft, Source

# A notice tells a customer that a person will answer, and a handover passes a conversation to the agents of another
# helpdesk. An action calls a writing tool. Alerts and tests belong to no ticket.
OutboxKind = Literal["reply", "notice", "handover", "action", "alert", "test"]
AlertChannel = Literal["slack", "alerts"]
# `polling` is for callers who have no address for replies. What is "delivered" there has become readable in the API.
Destination = Channel | AlertChannel | Literal["tools", "polling"]
# Their replies are posted to the address for replies. That receiver drops repeats, so any attempt can be made again.
TO_REPLY_URL = ("webhook", "api")


class OutboxItem(StateMachine, Leased, Base):
    moves_by = "state", "reply"
    __tablename__ = "outbox"
    __table_args__ = (
        CheckConstraint("state IN ('pending', 'delivered', 'failed', 'void')", name="state"),
        Index("outbox_turn_idx", text("(actor IS NULL)"), "due_at", postgresql_where=text("state = 'pending'")),
        Index(None, "lease", postgresql_where=text("lease IS NOT NULL")),
        Index(None, "audience", "created_at", postgresql_where=text("audience IS NOT NULL")),
        Index(None, "created_at", postgresql_where=text("kind = 'alert'")),
        Index("outbox_sources_idx", text("(draft -> 'sources'::text)"), postgresql_using="gin"),
        Index(None, "customer_key", postgresql_where=text("customer_key IS NOT NULL")),
        Index(None, "target", postgresql_where=text("target IS NOT NULL")),
    )

    id: Mapped[Serial]
    kind: Mapped[OutboxKind] = mapped_column(Text)
    # Names the authority, so that none is used twice.
    key: Mapped[str] = mapped_column(unique=True)
    # Where it was meant to go when it was approved. Only that channel's word makes it delivered.
    channel: Mapped[Destination] = mapped_column(Text)
    state: Mapped[OutboxState] = mapped_column(Text, default="pending")
    # Goes with every attempt, so that the receiver can drop repeats.
    delivery_id: Mapped[UUID] = mapped_column(default=uuid4)
    # Whom it goes to, or an alert's content. Fixed here, so that every attempt is the same.
    payload: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]

    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    draft: Mapped[Draft | None] = mapped_column(JSONB(none_as_null=True))
    # The head of the run that made a reply, from which a recall redrafts it.
    checkpoint_id: Mapped[str | None]
    # An attempt is past the point at which its channel could be asked again without sending twice.
    in_doubt: Mapped[bool] = mapped_column(default=False)
    # An attempt is under way, or has ended without a clear refusal, so the receiver may have it.
    may_have_left: Mapped[bool] = mapped_column(default=False)
    # Why it was stopped. `last_error` holds only what the channel said of the latest attempt.
    reason: Mapped[Reason | None]
    # What the channel answered on success: an action's result, or the channel's own id for the message.
    result: Mapped[str | None]
    # How often it may yet be tried before its time, because its channel was seen to work.
    early_tries: Mapped[int] = mapped_column(server_default="5")
    # Whom an item without a person behind it counts against.
    audience: Mapped[str | None]
    # The authority: a revision, and the person who decided on it. With no person, it is a policy.
    revision: Mapped[int] = mapped_column(default=0)
    actor: Mapped[str | None]
    # What earned autonomy needs in order to check an automatic reply again.
    setup: Mapped[str | None]
    score: Mapped[float | None]
    cited: Mapped[list[Source]] = mapped_column(JSONB, default=list)

    # An action's customer, and what it acts on.
    customer_key: Mapped[str | None]
    target: Mapped[str | None]

    @property
    def failure_text(self) -> str | None:
        """In words: why it was stopped, or else why its latest attempt failed."""
        return explain(self.reason) or self.last_error

    @property
    def files(self) -> list[int]:
        return self.draft.get("files", []) if self.draft else []

    @property
    def text(self) -> str:
        return self.draft["text"] if self.draft else ""
