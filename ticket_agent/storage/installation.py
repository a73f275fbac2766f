"""Reading the installation's row, and telling workers to reload."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from ticket_agent.storage.models.installation import Installation


def installation(session: Session) -> Installation:
    return session.get_one(Installation, 1)


def announce_change(session: Session) -> None:
    """Makes every worker reload before it runs another ticket. Call it last: it locks the row until the commit."""
    session.execute(update(Installation).values(generation=Installation.generation + 1))
