"""What links, tokens and passwords share: who may hand them out, and how they are made and hashed."""

import hashlib
import secrets

from pwdlib import PasswordHash
from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotAllowed
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.accounts import User

passwords = PasswordHash.recommended()


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """Hashes a secret from `new_secret`. Its 256 random bits cannot be guessed, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def require_admin(session: Session, actor: Actor) -> None:
    """Locks the admin's row until the commit, so that no link or token is made while its maker is being demoted."""
    actor.require("admin")
    still_admin = select(User.id).filter_by(id=actor.user_id, role="admin", active=True).with_for_update(read=True)
    if actor.user_id and session.scalar(still_admin) is None:
        raise NotAllowed("You are no longer an admin.")
