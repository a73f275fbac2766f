"""Opening a ticket claims it. The page renews the claim, so it lapses when the reviewer goes away."""

from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.storage.leases import after
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.team import Reservation

# Browsers wake a hidden tab about once a minute.
SECONDS = 90
LIVE = Reservation.expires_at > func.now()


def holder_of(session: Session, ticket_id: UUID) -> User | None:
    return session.scalar(select(User).join(Reservation).where(Reservation.ticket_id == ticket_id, LIVE))


def reserve(session: Session, user: User, ticket_id: UUID) -> bool:
    """Takes or renews the claim, unless a colleague has it."""
    claim = insert(Reservation).values(ticket_id=ticket_id, user_id=user.id, expires_at=after(SECONDS))
    taken = claim.on_conflict_do_update(
        index_elements=[Reservation.ticket_id],
        set_={"user_id": claim.excluded.user_id, "expires_at": claim.excluded.expires_at},
        where=(Reservation.user_id == claim.excluded.user_id) | ~LIVE,
    )
    return session.scalar(taken.returning(Reservation.user_id)) is not None


def release(session: Session, user: User, ticket_id: UUID) -> None:
    session.execute(delete(Reservation).where(Reservation.ticket_id == ticket_id, Reservation.user_id == user.id))
