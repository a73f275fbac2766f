import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, CheckConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Flag, Timestamp


class Installation(Base):
    __tablename__ = "installation"
    __table_args__ = (CheckConstraint("id = 1", name="single_row"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    demo: Mapped[bool]
    # Raised by every change to what workers keep in memory: articles, classifier, categories, guidance.
    generation: Mapped[int] = mapped_column(BigInteger, default=0)
    guidance: Mapped[str] = mapped_column(default="")
    auto_send_stopped: Mapped[bool] = mapped_column(default=False)
    # Nothing is sent, or ever will be, of what is decided meanwhile.
    shadow: Mapped[Flag]
    # After a restore: what is decided waits in the outbox.
    held: Mapped[Flag]
    set_up: Mapped[Flag]
    created_at: Mapped[Timestamp]
    backed_up_at: Mapped[datetime | None]
    restored_at: Mapped[datetime | None]
    # Counts those that took training examples away, so that a training under way can tell.
    erasures: Mapped[int] = mapped_column(server_default="0")
    autonomy: Mapped[dict[str, Any]] = mapped_column("trust", default=dict)
    sla: Mapped[dict[str, Any]] = mapped_column("commitments", default=dict)
    # Used where the settings name no secret. Kept here so that every process has the same ones.
    webhook_secret: Mapped[str]
    reply_secret: Mapped[str]
    # Signs the links to a ticket's events. Nobody is ever shown it.
    feed_secret: Mapped[str] = mapped_column(default=lambda: secrets.token_hex())
