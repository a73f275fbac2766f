"""The SLA: the team's business hours and reply targets, and the deadline that they give a ticket."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, Field, field_validator, model_validator
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.triage import Priority

Hours = Annotated[float, Field(gt=0, le=1000)]
DAY = timedelta(days=1)


class Opening(BaseModel):
    """A closing time at or before the opening time falls on the next day: 00:00 to 00:00 is all day."""

    opens: time = time()
    closes: time = time()

    @model_validator(mode="after")
    def _long_enough(self) -> Self:
        if self.length < timedelta(hours=1):
            raise ValueError("a day must be open for at least an hour")
        return self

    @property
    def length(self) -> timedelta:
        opens, closes = (timedelta(hours=at.hour, minutes=at.minute) for at in (self.opens, self.closes))
        return (closes - opens) % DAY or DAY


class BusinessHours(BaseModel):
    zone: str = "UTC"
    # By weekday, from 0 for Monday. A day that is missing is closed.
    week: dict[Annotated[int, Field(ge=0, le=6)], Opening] = dict.fromkeys(range(7), Opening())
    holidays: set[date] = set()

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except KeyError, ValueError, OSError:
            raise ValueError("must be a time zone such as Europe/Berlin") from None
        return zone

    @field_validator("week")
    @classmethod
    def _ever_open(cls, week: dict[int, Opening]) -> dict[int, Opening]:
        if not week:
            raise ValueError("at least one day must be open")
        return week

    def deadline(self, start: datetime, target: timedelta) -> datetime:
        zone = ZoneInfo(self.zone)
        # Start with the previous day, whose hours may run past midnight.
        day, now = start.astimezone(zone).date() - DAY, start.astimezone(UTC)
        while True:
            if (opening := self.week.get(day.weekday())) and day not in self.holidays:
                opens = datetime.combine(day, opening.opens, zone)
                # Hours follow the wall clock, and the target counts real time: they differ when the clocks change.
                now, closes = max(now, opens.astimezone(UTC)), (opens + opening.length).astimezone(UTC)
                if now + target <= closes:
                    return now + target
                if now < closes:
                    now, target = closes, target - (closes - now)
            day += DAY


class Targets(BaseModel):
    """Business hours from the first unanswered message to a reply."""

    urgent: Hours = 1
    high: Hours = 4
    normal: Hours = 8
    low: Hours = 24


class WaitingNotice(BaseModel):
    text: str = Field(min_length=1, max_length=2000)
    after_minutes: int = Field(ge=0, le=10_000)
    # When the notice was turned on. Customers who were already waiting then do not get it.
    since: datetime


class Sla(BaseModel):
    hours: BusinessHours = BusinessHours()
    targets: Targets = Targets()
    escalate_to: int | None = Field(None, ge=1, lt=2**63)
    notice: WaitingNotice | None = None
    # Set while deadlines are being recalculated: tickets after this number still have their old deadlines.
    moved_up_to: int | None = None

    def deadline(self, waiting_since: datetime, priority: Priority) -> datetime:
        return self.hours.deadline(waiting_since, timedelta(hours=getattr(self.targets, priority)))


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones())


def load_sla(session: Session) -> Sla:
    return Sla.model_validate(installation(session).sla)


def lock_sla(session: Session) -> Sla:
    """Lets one admin at a time change the SLA. A row lock, taken before the tickets' locks, could deadlock."""
    session.execute(select(func.pg_advisory_xact_lock(func.hashtext("commitments"))))
    return load_sla(session)
