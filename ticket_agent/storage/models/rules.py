"""Rules that act on new tickets by sender or subject, and incident notices that suspend automatic replies."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import ForeignKey, Text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.base import Base, Serial, Timestamp
from ticket_agent.storage.models.tickets import Ticket

RuleField = Literal["sender", "subject"]
RuleAction = Literal["spam", "close", "assign"]


class Rule(Base):
    __tablename__ = "rules"

    id: Mapped[Serial]
    field: Mapped[RuleField] = mapped_column(Text)
    pattern: Mapped[str]
    action: Mapped[RuleAction] = mapped_column(Text)
    assignee_id: Mapped[int | None] = mapped_column(ForeignKey(User.id))
    # For a rule that blocks a sender, the ticket on which staff chose to block them.
    ticket_id: Mapped[UUID | None] = mapped_column(ForeignKey(Ticket.id, ondelete="SET NULL"), index=True)


class Incident(Base):
    __tablename__ = "incidents"

    id: Mapped[Serial]
    text: Mapped[str]
    categories: Mapped[list[str]] = mapped_column(ARRAY(Text))
    expires_at: Mapped[datetime]
    created_at: Mapped[Timestamp]
