from sqlalchemy import select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotAllowed
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.models.accounts import User


def require_admin(session: Session, actor: Actor) -> None:
    """For handing out a secret that ends with its maker. The actor stays an admin until the transaction ends."""
    actor.require("admin")
    still = select(User.id).filter_by(id=actor.user_id, role="admin", active=True).with_for_update(read=True)
    if actor.user_id and session.scalar(still) is None:
        raise NotAllowed("You are no longer an admin.")
