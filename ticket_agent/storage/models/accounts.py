"""Staff accounts, sign-ins and API tokens. Every secret that is handed out is stored only as a hash."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text, text
from sqlalchemy.orm import Mapped, mapped_column

from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.models.base import Base, Serial, Timestamp


class User(Base):
    __tablename__ = "users"

    id: Mapped[Serial]
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[Role] = mapped_column(Text)
    password_hash: Mapped[str | None]
    active: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[Timestamp]

    @property
    def can_review(self) -> bool:
        return self.active and self.actor.can("reviewer")

    @property
    def actor(self) -> Actor:
        return Actor(self.email, self.role, self.id)


class SignIn(Base):
    __tablename__ = "sign_ins"

    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    expires_at: Mapped[datetime]


class SignInLink(Base):
    __tablename__ = "sign_in_links"

    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    # None for the link that creates the first admin.
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    # The link's maker has seen it, so the link ends when they stop being an admin. None for the command line.
    maker_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    expires_at: Mapped[datetime]


class SignInAttempt(Base):
    __tablename__ = "sign_in_attempts"

    id: Mapped[Serial]
    email: Mapped[str]
    address: Mapped[str]
    created_at: Mapped[Timestamp] = mapped_column(index=True)


class ApiToken(Base):
    __tablename__ = "api_tokens"
    __table_args__ = (Index(None, "name", unique=True, postgresql_where=text("revoked_at IS NULL")),)

    id: Mapped[Serial]
    name: Mapped[str]
    role: Mapped[Role] = mapped_column(Text)
    secret_hash: Mapped[str] = mapped_column(unique=True)
    # None for a token that belongs to the installation, such as one from the command line.
    owner_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    created_at: Mapped[Timestamp]
    revoked_at: Mapped[datetime | None]
