from typing import Literal

from sqlalchemy import CheckConstraint, Text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.base import Base

Policy = Literal["review", "auto", "person"]
Priority = Literal["low", "normal", "high", "urgent"]


class Category(Base):
    __tablename__ = "categories"
    __table_args__ = (
        CheckConstraint("policy IN ('review', 'auto', 'person')", name="policy"),
        CheckConstraint("threshold BETWEEN 0 AND 1", name="threshold"),
    )

    name: Mapped[str] = mapped_column(primary_key=True)
    description: Mapped[str] = mapped_column(default="")
    priority: Mapped[Priority] = mapped_column(Text, default="normal")
    policy: Mapped[Policy] = mapped_column(Text, default="review")
    # The least confidence at which the `auto` policy sends.
    threshold: Mapped[float] = mapped_column(default=0.9)
