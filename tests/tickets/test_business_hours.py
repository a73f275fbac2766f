from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ticket_agent.tickets.sla import BusinessHours

OFFICE = BusinessHours.model_validate(
    {
        "zone": "Europe/Berlin",
        "week": {day: {"opens": "09:00", "closes": "17:00"} for day in range(5)},
        "holidays": ["2027-01-01"],
    }
)
NIGHTS = BusinessHours.model_validate({"week": {4: {"opens": "22:00", "closes": "06:00"}}})


@pytest.mark.parametrize(
    ("hours", "start", "target", "due"),
    [
        (OFFICE, "2027-01-05T10:00+01:00", 2, "2027-01-05T12:00+01:00"),
        (OFFICE, "2027-01-05T03:00+01:00", 8, "2027-01-05T17:00+01:00"),
        # Over a holiday and a weekend, and over the change to summer time.
        (OFFICE, "2026-12-31T16:00+01:00", 4, "2027-01-04T12:00+01:00"),
        (OFFICE, "2027-03-26T16:00+01:00", 2, "2027-03-29T10:00+02:00"),
        (BusinessHours(zone="Europe/Berlin"), "2027-03-27T12:00+01:00", 24, "2027-03-28T13:00+02:00"),
        (NIGHTS, "2027-01-02T05:00+00:00", 2, "2027-01-08T23:00+00:00"),
    ],
)
def test_a_deadline_counts_only_open_hours(hours, start, target, due):
    assert hours.deadline(datetime.fromisoformat(start), timedelta(hours=target)) == datetime.fromisoformat(due)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 500_000), st.integers(1, 3000), st.integers(1, 3000))
def test_targets_add_up(minute, first, second):
    start = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    first, second = timedelta(minutes=first), timedelta(minutes=second)
    assert OFFICE.deadline(OFFICE.deadline(start, first), second) == OFFICE.deadline(start, first + second)


@pytest.mark.parametrize("bad", [{"week": {}}, {"zone": "Mars/Olympus"}, {"zone": "../etc"}, {"zone": "Europe"}])
def test_hours_that_give_no_deadline_are_refused(bad):
    with pytest.raises(ValidationError):
        BusinessHours.model_validate(bad)
