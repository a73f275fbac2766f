from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.hashing import digest, new_secret
from ticket_agent.access.models import ApiToken
from ticket_agent.access.roles import Actor, Role
from ticket_agent.errors import Conflict, InvalidInput, NotAuthenticated, NotFound

LIVE = select(ApiToken).where(ApiToken.revoked_at.is_(None))


def create_token(session: Session, actor: Actor, name: str, role: Role) -> str:
    actor.require("admin")
    name = name.strip()
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise InvalidInput("Give the token a name of 1 to 100 characters.")
    if find_token(session, name):
        raise Conflict(f"A token called {name!r} exists. Revoke it, or choose another name.")
    secret = f"ta_{new_secret()}"
    session.add(ApiToken(name=name, role=role, secret_hash=digest(secret)))
    audit.record(session, "token_created", actor=actor.name, name=name, role=role)
    return secret


def revoke_token(session: Session, actor: Actor, name: str) -> None:
    actor.require("admin")
    token = find_token(session, name)
    if token is None:
        raise NotFound(f"There is no token called {name!r}.")
    token.revoked_at = func.now()
    audit.record(session, "token_revoked", actor=actor.name, name=name)


def find_token(session: Session, name: str) -> ApiToken | None:
    return session.scalar(LIVE.where(ApiToken.name == name))


def list_tokens(session: Session) -> list[ApiToken]:
    return list(session.scalars(LIVE.order_by(ApiToken.name)))


def token_holder(session: Session, secret: str) -> Actor:
    token = session.scalar(LIVE.where(ApiToken.secret_hash == digest(secret)))
    if token is None:
        raise NotAuthenticated("The API token is unknown or revoked.")
    return Actor(f"token {token.name}", token.role)
