"""The two states in which nothing goes to a customer: shadow mode, and the hold after a restore."""

from datetime import UTC, datetime

from sqlalchemy import func, update
from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.errors import Conflict
from ticket_agent.storage.installation import announce_change, installation
from ticket_agent.tickets.models import IS_OPEN, Message, Ticket

WOULD_HAVE_LEFT = "Shadow mode: this would have been sent without review"
MAYBE_ANSWERED = "Restored from a backup: this may have been answered since"
SHADOW_IS_ON = "Shadow mode is on"


def set_shadow(session: Session, actor: Actor, on: bool) -> None:
    """Nothing that was decided in shadow mode is sent when it ends."""
    actor.require("admin")
    installation(session).shadow = on
    audit.record(session, "shadow_on" if on else "shadow_off", actor=actor.name)
    announce_change(session)


def release(session: Session, actor: Actor) -> None:
    actor.require("admin")
    if not (row := installation(session)).held:
        raise Conflict("Sending is not held back.")
    # The original may have gone on until now.
    row.held, row.restored_at = False, datetime.now(UTC)
    mark_unanswered(session)
    audit.record(session, "released", actor=actor.name)
    announce_change(session)


def mark_unanswered(session: Session) -> None:
    """So that only a person answers them, and knows why."""
    unanswered = (Message.ticket_id == Ticket.id) & (Message.revision > Ticket.settled_revision)
    session.execute(
        update(Message)
        .where(
            unanswered,
            IS_OPEN,
            Message.author == "customer",
            ~func.coalesce(Message.caution, "").contains(MAYBE_ANSWERED),
        )
        .values(caution=func.concat_ws(". ", Message.caution, MAYBE_ANSWERED)),
        execution_options={"synchronize_session": False},
    )
