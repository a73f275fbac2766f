"""API tokens. Each belongs to a user or to the installation, and never allows more than its owner may do."""

from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput, NotAuthenticated, NotFound
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.credentials import digest, new_secret, require_admin
from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.models.accounts import ApiToken, User

LIVE = select(ApiToken).where(ApiToken.revoked_at.is_(None))


def create_token(session: Session, actor: Actor, name: str, role: Role) -> str:
    require_admin(session, actor)
    name = name.strip()
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise InvalidInput("Give the token a name of 1 to 100 characters.")
    if find_token(session, name):
        raise Conflict(f"A token called {name!r} exists. Revoke it, or choose another name.")
    secret = f"ta_{new_secret()}"
    session.add(ApiToken(name=name, role=role, secret_hash=digest(secret), owner_id=actor.user_id))
    audit.record(session, "token_created", actor=actor.name, name=name, role=role)
    return secret


def revoke_token(session: Session, actor: Actor, name: str) -> None:
    actor.require("admin")
    token = find_token(session, name)
    if token is None:
        raise NotFound(f"There is no token called {name!r}.")
    token.revoked_at = func.now()
    audit.record(session, "token_revoked", actor=actor.name, name=name)


def take_over_tokens(session: Session, actor: Actor, ids: Collection[int]) -> list[ApiToken]:
    """Makes the admin the owner of colleagues' tokens, so that the tokens still work after those colleagues leave."""
    require_admin(session, actor)
    owned = LIVE.where(ApiToken.id.in_(ids), ApiToken.owner_id.is_not(None))
    taken = list(session.scalars(owned.order_by(ApiToken.id).with_for_update()))
    if len(taken) < len(set(ids)):
        raise Conflict("One of these tokens has been revoked, so none was taken over. Reload the page.")
    for token in taken:
        token.owner_id = actor.user_id
        audit.record(session, "token_taken_over", actor=actor.name, name=token.name)
    return taken


def lock_tokens_of(session: Session, user: User) -> list[ApiToken]:
    return list(session.scalars(LIVE.where(ApiToken.owner_id == user.id).order_by(ApiToken.id).with_for_update()))


def revoke_beyond_role(session: Session, actor: Actor, owner: User) -> None:
    """Revokes each token that allows more than its owner may now do."""
    for token in lock_tokens_of(session, owner):
        if not (owner.active and owner.actor.can(token.role)):
            revoke_token(session, actor, token.name)


def find_token(session: Session, name: str) -> ApiToken | None:
    return session.scalar(LIVE.where(ApiToken.name == name).with_for_update())


def list_tokens(session: Session) -> list[tuple[ApiToken, User | None]]:
    """Returns each live token with its owner."""
    return list(session.execute(LIVE.add_columns(User).outerjoin(User).order_by(ApiToken.name)))


def token_holder(session: Session, secret: str) -> Actor:
    token = session.scalar(LIVE.where(ApiToken.secret_hash == digest(secret)))
    if token is None:
        raise NotAuthenticated("The API token is unknown or revoked.")
    return Actor(f"token {token.name}", token.role, token_id=token.id)
