import calendar
import re
from datetime import UTC, date, datetime
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Request, Response

from ticket_agent.access.users import list_users, reviewer
from ticket_agent.desk.commitments import Commitments, load_commitments
from ticket_agent.desk.deadlines import set_commitments
from ticket_agent.desk.hours import zone_names
from ticket_agent.errors import InvalidInput, validated
from ticket_agent.outbox.queueing import alert_channels
from ticket_agent.text.clean import storable
from ticket_agent.triage.models import Priority
from web.console.auth import Admin
from web.console.rendering import render_page, see
from web.services import Services

router = APIRouter(prefix="/settings/deadlines")


async def _fields(request: Request) -> dict[str, str]:
    return {name: storable(str(value)).strip() for name, value in (await request.form()).items()}


@router.get("")
def deadlines_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        values = {"commitments": load_commitments(session), "users": list_users(session)}
    channels = alert_channels(services.settings)
    return render_page(
        request, "admin/deadlines.html", zones=zone_names(), days=calendar.day_name, channels=channels, **values
    )


@router.post("")
def save_deadlines(services: Services, staff: Admin, form: Annotated[dict[str, str], Depends(_fields)]) -> Response:
    with services.database.transaction() as session:
        before = load_commitments(session).notice
        commitments = _read(form, since=before.since if before else datetime.now(UTC))
        if commitments.escalate_to:
            reviewer(session, commitments.escalate_to)
        set_commitments(session, staff.actor, commitments)
    return see(router.prefix, "Hours and deadlines saved")


def _read(form: dict[str, str], since: datetime) -> Commitments:
    week = {
        day: {"opens": form.get(f"opens_{day}"), "closes": form.get(f"closes_{day}")}
        for day in range(7)
        if f"open_{day}" in form
    }
    notice = {"text": form.get("notice_text"), "after_minutes": form.get("notice_minutes"), "since": since}
    values = {
        "hours": {"zone": form.get("zone"), "week": week, "holidays": _dates(form.get("holidays", ""))},
        "targets": {priority: form.get(priority) for priority in get_args(Priority)},
        "escalate_to": form.get("escalate_to") or None,
        "notice": notice if "notice" in form else None,
    }
    return validated(Commitments, values)


def _dates(text: str) -> list[date]:
    """Year first, because 01/02 means two different days."""
    dates = []
    for word in filter(None, re.split(r"[\s,;]+", text)):
        try:
            year, month, day = re.split(r"[-/.]", word)
            dates.append(date.fromisoformat(f"{year}-{month:0>2}-{day:0>2}"))
        except ValueError:
            raise InvalidInput(f"Write the holiday {word[:40]!r} as year-month-day, such as 2027-12-25.") from None
    return dates
