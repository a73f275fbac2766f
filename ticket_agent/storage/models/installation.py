"""The single row of values that belong to the whole installation."""

import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, CheckConstraint, Text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.models.base import Base, Flag, Timestamp


class Installation(Base):
    __tablename__ = "installation"
    __table_args__ = (CheckConstraint("id = 1", name="single_row"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    demo: Mapped[bool]
    # `announce_change` raises this counter whenever something that workers cache changes, such as an article.
    generation: Mapped[int] = mapped_column(BigInteger, default=0)
    guidance: Mapped[str] = mapped_column(default="")
    auto_send_stopped: Mapped[bool] = mapped_column(default=False)
    # In shadow mode, replies that staff approve are never sent, not even after the mode ends.
    shadow: Mapped[Flag]
    # The restore hold: after a restore, replies wait in the outbox until an admin releases them.
    held: Mapped[Flag]
    set_up: Mapped[Flag]
    created_at: Mapped[Timestamp]
    backed_up_at: Mapped[datetime | None]
    restored_at: Mapped[datetime | None]
    # Counts the erasures that removed training examples, so that a training under way can tell that it is stale.
    erasures: Mapped[int] = mapped_column(server_default="0")
    autonomy: Mapped[dict[str, Any]] = mapped_column("trust", default=dict)
    sla: Mapped[dict[str, Any]] = mapped_column("commitments", default=dict)
    # The extensions' checks that any process has had. A worker that lacks one holds every draft for review.
    required_checks: Mapped[list[str]] = mapped_column(ARRAY(Text), server_default="{}")
    # These secrets are used if the settings name none. They are stored so that all processes have the same ones.
    webhook_secret: Mapped[str]
    reply_secret: Mapped[str]
    # Signs the links to a ticket's events. Nobody is ever shown it.
    feed_secret: Mapped[str] = mapped_column(default=lambda: secrets.token_hex())
