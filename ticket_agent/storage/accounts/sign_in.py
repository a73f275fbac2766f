"""Passwords and browser sign-ins."""

from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotAuthenticated, TooManyAttempts
from ticket_agent.storage.accounts.credentials import digest, new_secret, passwords
from ticket_agent.storage.accounts.users import find_user
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.accounts import SignIn, SignInAttempt, User

SIGN_IN_LIFETIME = timedelta(days=14)
ATTEMPT_WINDOW = timedelta(minutes=15)
ATTEMPTS_PER_ACCOUNT = 10
ATTEMPTS_PER_ADDRESS = 50
WRONG_CREDENTIALS = "The e-mail address or the password is wrong."


def sign_in_with_password(database: Database, email: str, password: str, address: str) -> str:
    """Returns the secret for the browser's cookie."""
    email = email.strip().lower()[:254]
    # Commit the attempt before checking the password, so that parallel guesses count against each other.
    with database.transaction() as session:
        session.execute(delete(SignInAttempt).where(SignInAttempt.created_at < func.now() - ATTEMPT_WINDOW))
        attempt = SignInAttempt(email=email, address=address)
        session.add(attempt)
    with database.transaction() as session:
        by_account, by_address = session.execute(
            select(
                func.count().filter(SignInAttempt.email == email), func.count().filter(SignInAttempt.address == address)
            )
        ).one()
        user = find_user(session, email)
        limited = by_account > ATTEMPTS_PER_ACCOUNT or by_address > ATTEMPTS_PER_ADDRESS
        if limited:
            # A refused attempt does not count, or someone who keeps trying could lock the owner out for ever.
            session.execute(delete(SignInAttempt).where(SignInAttempt.id == attempt.id))
    if limited:
        raise TooManyAttempts("Too many attempts. Try again in 15 minutes.")
    if not _password_matches(user, password) or user is None:
        raise NotAuthenticated(WRONG_CREDENTIALS)
    with database.transaction() as session:
        # Checking a password is slow. Refuse if the password was changed, or the account deactivated, meanwhile.
        unchanged = select(User.id).filter_by(id=user.id, password_hash=user.password_hash, active=True)
        if session.scalar(unchanged.with_for_update(read=True)) is None:
            raise NotAuthenticated(WRONG_CREDENTIALS)
        session.execute(delete(SignInAttempt).where(SignInAttempt.email == email))
        return start_sign_in(session, user)


def start_sign_in(session: Session, user: User) -> str:
    secret = new_secret()
    session.execute(delete(SignIn).where(SignIn.expires_at < func.now()))
    session.add(SignIn(secret_hash=digest(secret), user_id=user.id, expires_at=func.now() + SIGN_IN_LIFETIME))
    return secret


def signed_in_user(session: Session, secret: str) -> User | None:
    return session.scalar(
        select(User)
        .join(SignIn)
        .where(SignIn.secret_hash == digest(secret), SignIn.expires_at > func.now(), User.active)
    )


def sign_out(session: Session, secret: str) -> None:
    session.execute(delete(SignIn).where(SignIn.secret_hash == digest(secret)))


def _password_matches(user: User | None, password: str) -> bool:
    if user and user.active and user.password_hash:
        return passwords.verify(password, user.password_hash)
    passwords.hash(password)  # This takes as long as a check, so timing does not reveal which accounts exist.
    return False
