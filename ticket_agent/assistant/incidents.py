"""Incident notices. Until it expires, a notice enters its categories' drafts and stops their automatic replies."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.cleaning import checked_text
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.rules import Incident
from ticket_agent.storage.models.triage import Category

LONGEST_HOURS = 30 * 24


def open_incidents(session: Session) -> list[Incident]:
    return list(session.scalars(select(Incident).where(Incident.expires_at > func.now()).order_by(Incident.id)))


def post_incident(session: Session, actor: Actor, text: str, categories: list[str], hours: float) -> None:
    actor.require("admin")
    text = checked_text(text, "The notice", 1000)
    known = list(session.scalars(select(Category.name).where(Category.name.in_(categories)).order_by(Category.name)))
    if not known or set(known) != set(categories):
        raise InvalidInput("Choose at least one existing category.")
    if not 0 < hours <= LONGEST_HOURS:
        raise InvalidInput(f"A notice lasts for up to {LONGEST_HOURS} hours.")
    session.add(Incident(text=text, categories=known, expires_at=seconds_from_now(hours * 3600)))
    audit.record(session, "incident_posted", actor=actor.name, text=text, categories=known, hours=hours)
    announce_change(session)


def end_incident(session: Session, actor: Actor, incident_id: int) -> None:
    actor.require("admin")
    if incident := session.get(Incident, incident_id):
        session.delete(incident)
        audit.record(session, "incident_ended", actor=actor.name, text=incident.text)
        announce_change(session)
