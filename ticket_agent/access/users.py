import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.access.models import User
from ticket_agent.access.roles import Role
from ticket_agent.errors import Conflict, InvalidInput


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
