"""Adding, finding and changing staff accounts."""

import re

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from ticket_agent.base.errors import Conflict, InvalidInput, NotFound
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.credentials import require_admin
from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.accounts.tokens import revoke_beyond_role
from ticket_agent.storage.models.accounts import SignIn, SignInLink, User
from ticket_agent.storage.models.tickets import Ticket

IS_ADMIN = (User.role == "admin") & User.active


def find_user(session: Session, email: str) -> User | None:
    return session.scalar(select(User).where(User.email == email.strip().lower()))


def add_user(session: Session, email: str, name: str, role: Role) -> User:
    email = email.strip().lower()
    if len(email) > 254 or not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
        raise InvalidInput("That is not an e-mail address.")
    if find_user(session, email):
        raise Conflict(f"{email} already has an account.")
    user = User(email=email, name=name.strip()[:100] or email.partition("@")[0], role=role)
    session.add(user)
    session.flush()
    return user


def list_users(session: Session) -> list[User]:
    return list(session.scalars(select(User).order_by(User.active.desc(), func.lower(User.name))))


def get_user(session: Session, user_id: int) -> User:
    if user := session.get(User, user_id):
        return user
    raise NotFound("There is no such person.")


def get_reviewer(session: Session, user_id: int | None) -> User:
    user = session.get(User, user_id) if user_id else None
    if user is None or not user.can_review:
        raise InvalidInput("Choose an active reviewer or admin.")
    return user


def lock_user(session: Session, user_id: int) -> User:
    """Locks the user and all admins, so that two admins cannot remove each other at the same time."""
    wanted = select(User).where(IS_ADMIN | (User.id == user_id)).order_by(User.id).with_for_update(key_share=True)
    session.scalars(wanted.execution_options(populate_existing=True)).all()
    return get_user(session, user_id)


def change_user(session: Session, actor: Actor, user_id: int, role: Role, active: bool) -> User:
    """Whatever access the user loses, their sign-ins, links and tokens lose too."""
    user = lock_user(session, user_id)
    require_admin(session, actor)
    if (user.role, user.active) == (role, active):
        return user
    if session.scalars(select(User.id).where(IS_ADMIN)).all() == [user_id]:
        raise Conflict("This is the last admin. Make someone else an admin first.")
    user.role, user.active = role, active
    if not active:
        end_sign_ins(session, user)
        session.execute(delete(SignInLink).where(SignInLink.user_id == user.id))
    if not (active and role == "admin"):
        session.execute(delete(SignInLink).where(SignInLink.maker_id == user.id))
    revoke_beyond_role(session, actor, user)
    if not user.can_review:
        # Unassign the user's tickets, or the review queue would offer them to nobody.
        assigned = (
            select(Ticket.id).where(Ticket.assignee_id == user.id).order_by(Ticket.id).with_for_update(key_share=True)
        )
        session.execute(update(Ticket).where(Ticket.id.in_(assigned)).values(assignee_id=None))
    audit.record(session, "user_changed", actor=actor.name, email=user.email, role=role, active=active)
    return user


def end_sign_ins(session: Session, user: User) -> None:
    session.execute(delete(SignIn).where(SignIn.user_id == user.id))
