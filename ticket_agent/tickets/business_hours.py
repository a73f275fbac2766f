"""Business hours, and the deadline that a reply target gives within them."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, Field, field_validator, model_validator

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
        # From the day before, whose hours may run past midnight.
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


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones())
