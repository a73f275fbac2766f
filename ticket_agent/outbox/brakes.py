"""The two states in which nothing goes to a customer: shadow mode, and the hold after a restore."""

from sqlalchemy.orm import Session

from ticket_agent import audit
from ticket_agent.access.roles import Actor
from ticket_agent.errors import Conflict
from ticket_agent.storage.installation import announce_change, installation

WOULD_HAVE_LEFT = "Shadow mode: this would have been sent without review"
HELD_BACK = "Shadow mode is on"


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
    row.held = False
    audit.record(session, "released", actor=actor.name)
