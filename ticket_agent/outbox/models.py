from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Index, Text, text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.drafting.draft import Draft, Source
from ticket_agent.storage.base import Base, Serial, Timestamp
from ticket_agent.storage.leases import Leased
from ticket_agent.tickets.models import Channel, Ticket
from ticket_agent.tools.results import describe_call

# A notice tells a customer that a person will answer, and a handover passes a conversation to the agents of another
# helpdesk. An action calls a writing tool. Alerts and tests belong to no ticket.
OutboxKind = Literal["reply", "notice", "handover", "action", "alert", "test"]
OutboxState = Literal["pending", "delivered", "failed", "void"]
AlertChannel = Literal["slack", "alerts"]
Destination = Channel | AlertChannel | Literal["tools"]
ARTICLE_CHANGED = "changed before the reply left"


class OutboxItem(Leased, Base):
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
    channel: Mapped[Destination] = mapped_column(Text)
    state: Mapped[OutboxState] = mapped_column(Text, default="pending")
    # Goes with every attempt, so that the receiver can drop repeats.
    delivery_id: Mapped[UUID] = mapped_column(default=uuid4)
    # Whom it goes to, or an alert's content. Fixed here, so that every attempt is the same.
    payload: Mapped[dict[str, Any]]
    created_at: Mapped[Timestamp]

    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="CASCADE"), index=True)
    draft: Mapped[Draft | None] = mapped_column(JSONB(none_as_null=True))
    attachments: Mapped[list[int]] = mapped_column(ARRAY(BigInteger), default=list)
    # The head of the run that made a reply, from which a recall redrafts it.
    checkpoint_id: Mapped[str | None]
    # An attempt is past the point at which its channel could be asked again without sending twice.
    in_doubt: Mapped[bool] = mapped_column(default=False)
    # How often it may yet be tried before its time, because its channel was seen to work.
    early_tries: Mapped[int] = mapped_column(server_default="5")
    # Whom an item without a person behind it counts against.
    audience: Mapped[str | None]
    # It failed at the receiver, rather than being held back here.
    undeliverable: Mapped[bool] = mapped_column(default=False)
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
    def call_in_words(self) -> str:
        return describe_call(self.payload["call"], self.payload["currency"])

    @property
    def text(self) -> str:
        return self.draft["text"] if self.draft else ""
