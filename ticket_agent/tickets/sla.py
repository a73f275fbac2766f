"""What the team has committed itself to: its hours, its reply targets, and what happens when it is late."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.triage import Priority
from ticket_agent.tickets.business_hours import BusinessHours

Hours = Annotated[float, Field(gt=0, le=1000)]


class Targets(BaseModel):
    """Business hours from the first unanswered message to a reply."""

    urgent: Hours = 1
    high: Hours = 4
    normal: Hours = 8
    low: Hours = 24


class WaitingNotice(BaseModel):
    text: str = Field(min_length=1, max_length=2000)
    after_minutes: int = Field(ge=0, le=10_000)
    # Turning it on must not write to everyone in an old backlog.
    since: datetime


class Sla(BaseModel):
    hours: BusinessHours = BusinessHours()
    targets: Targets = Targets()
    escalate_to: int | None = Field(None, ge=1, lt=2**63)
    notice: WaitingNotice | None = None
    # While tickets in review past this number still have the deadlines of earlier hours or targets.
    moved_up_to: int | None = None

    def deadline(self, waiting_since: datetime, priority: Priority) -> datetime:
        return self.hours.deadline(waiting_since, timedelta(hours=getattr(self.targets, priority)))


def load_sla(session: Session) -> Sla:
    return Sla.model_validate(installation(session).commitments)


def lock_sla(session: Session) -> Sla:
    """Lets one admin at a time change them. Locking their row before the tickets could cause a deadlock."""
    session.execute(select(func.pg_advisory_xact_lock(func.hashtext("commitments"))))
    return load_sla(session)
