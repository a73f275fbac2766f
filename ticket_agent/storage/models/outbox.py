"""The outbox, through which every reply, notice, alert and action leaves."""

from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import CheckConstraint, ForeignKey, Index, Text, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.base.reasons import Reason, explain
from ticket_agent.storage.models.base import Base, Leased, Serial, Timestamp
from ticket_agent.storage.models.statuses import OutboxState, StateMachine
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.storage.types import Draft, Source

# A notice tells a customer that a person will answer, and a handover passes a conversation to the agents of another
# helpdesk. An action calls a writing tool. Alerts and tests belong to no ticket.
OutboxKind = Literal["reply", "notice", "handover", "action", "alert", "test"]
AlertChannel = Literal["slack", "alerts"]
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
    # Names the decision or policy that allows this item, so that the same authority cannot send twice.
    key: Mapped[str] = mapped_column(unique=True)
    # Where the item was meant to go when it was approved. Only that channel can report it as delivered.
    # Besides a channel's name, it can be "tools" for an action, or "polling" for a reply that is only read in the API.
    channel: Mapped[str] = mapped_column(Text)
    state: Mapped[OutboxState] = mapped_column(Text, default="pending")
    # Every attempt carries this id, so that the receiver can drop repeats.
    delivery_id: Mapped[UUID] = mapped_column(default=uuid4)
    # The recipient, or an alert's content. It is fixed here so that every attempt is the same.
    payload: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]

    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    draft: Mapped[Draft | None] = mapped_column(JSONB(none_as_null=True))
    # The last checkpoint of the run that made a reply. A recall redrafts the reply from there.
    checkpoint_id: Mapped[str | None]
    # Set once an attempt has gone so far that another attempt might send the item twice.
    in_doubt: Mapped[bool] = mapped_column(default=False)
    # Set while an attempt is under way, and after one that ended without a clear refusal.
    may_have_left: Mapped[bool] = mapped_column(default=False)
    # Why the item was stopped. `last_error` holds only what the channel said about the latest attempt.
    reason: Mapped[Reason | None]
    # What the channel answered on success: an action's result, or the channel's own id for the message.
    result: Mapped[str | None]
    # How many more times a retry may be brought forward because the channel was seen to work again.
    early_tries: Mapped[int] = mapped_column(server_default="5")
    # For an automatic item, the customer whose cap on automatic replies it counts against.
    audience: Mapped[str | None]
    # The revision that the item answers, and who approved it. An item without an actor is sent under a policy.
    revision: Mapped[int] = mapped_column(default=0)
    actor: Mapped[str | None]
    # What earned autonomy needs in order to check an automatic reply again.
    setup: Mapped[str | None]
    score: Mapped[float | None]
    cited: Mapped[list[Source]] = mapped_column(JSONB, default=list)

    # For an action: its customer, and the thing that it acts on, such as an order.
    customer_key: Mapped[str | None]
    target: Mapped[str | None]

    @property
    def failure_text(self) -> str | None:
        """Why the item was stopped, or else why its latest attempt failed."""
        return explain(self.reason) or self.last_error

    @property
    def files(self) -> list[int]:
        return self.draft.get("files", []) if self.draft else []

    @property
    def text(self) -> str:
        return self.draft["text"] if self.draft else ""
