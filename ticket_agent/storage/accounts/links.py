"""One-time sign-in links. They are the only way to set a password, so there is never a default password."""

from datetime import timedelta

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.credentials import digest, new_secret, passwords, require_admin
from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.accounts.users import add_user, end_sign_ins, get_user
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.accounts import SignInAttempt, SignInLink, User

LINK_LIFETIME = timedelta(days=3)
SHORTEST_PASSWORD = 12


def has_users(session: Session) -> bool:
    return bool(session.scalar(select(exists().select_from(User))))


def issue_link(session: Session, user: User | None, maker_id: int | None = None) -> str:
    """Returns a new link's path, and ends the user's earlier links. With no user, the link creates the first admin."""
    secret, user_id = new_secret(), user.id if user else None
    session.execute(delete(SignInLink).where(SignInLink.user_id == user_id))
    expiry = func.now() + LINK_LIFETIME
    session.add(SignInLink(secret_hash=digest(secret), user_id=user_id, maker_id=maker_id, expires_at=expiry))
    return f"/welcome/{secret}"


def invite(session: Session, actor: Actor, email: str, name: str, role: Role) -> str:
    require_admin(session, actor)
    user = add_user(session, email, name, role)
    audit.record(session, "user_invited", actor=actor.name, email=user.email, role=role)
    return issue_link(session, user, actor.user_id)


def reset_password(session: Session, actor: Actor, user_id: int) -> str:
    """Returns a link for setting a new password. The old password works until the link is used."""
    require_admin(session, actor)
    user = get_user(session, user_id)
    if not user.active:
        raise InvalidInput(f"{user.email} is deactivated.")
    audit.record(session, "link_issued", actor=actor.name, email=user.email)
    return issue_link(session, user, actor.user_id)


def users_with_links(session: Session) -> set[int | None]:
    return set(session.scalars(select(SignInLink.user_id).where(SignInLink.expires_at > func.now())))


def open_link(session: Session, secret: str) -> tuple[SignInLink, User | None]:
    """Checks a link without using it up, because chat programs and mail scanners open links too."""
    link = session.scalar(
        select(SignInLink)
        .where(SignInLink.secret_hash == digest(secret), SignInLink.expires_at > func.now())
        .with_for_update()
    )
    user = session.get(User, link.user_id) if link and link.user_id else None
    if link is None or not (user.active if user else not has_users(session)):
        raise NotFound("This link was already used, or has ended. Ask an admin, or run `ticket-agent user link`.")
    return link, user


def use_link(session: Session, secret: str, *, email: str, name: str, password: str) -> User:
    link, user = open_link(session, secret)
    user = user or add_user(session, email, name, "admin")
    # The demo asks for no password: each start prints a new link.
    if password or not installation(session).demo:
        if len(password) < SHORTEST_PASSWORD:
            raise InvalidInput(f"Choose a password of at least {SHORTEST_PASSWORD} characters.")
        user.password_hash = passwords.hash(password)
        end_sign_ins(session, user)
        # Wrong guesses at the old password must not lock out the new one.
        session.execute(delete(SignInAttempt).filter_by(email=user.email))
        audit.record(session, "password_set", actor=user.email)
    session.delete(link)
    return user
