"""The settings page for business hours, reply targets and the waiting notice."""

import calendar
import re
from datetime import UTC, date, datetime, time
from typing import Any, get_args

from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from ticket_agent.base.errors import InvalidInput, validated
from ticket_agent.base.text.cleaning import storable
from ticket_agent.review.deadlines import set_sla
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.models.accounts import User
from ticket_agent.storage.models.triage import Priority
from ticket_agent.tickets.outbox.enqueue import alert_channels
from ticket_agent.tickets.sla import Opening, Sla, load_sla, lock_sla, zone_names
from web.base.forms import Shown, WholeForm
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/deadlines")

DEFAULT_NOTICE = "Thank you for your message. A member of our team will answer you."
DEFAULT_OPENING = Opening(opens=time(9), closes=time(17))
DAYS = range(7)
LABELS = {
    **{priority: f"target for {priority} tickets" for priority in get_args(Priority)},
    **{f"open_{day}": f"tick for {calendar.day_name[day]}" for day in DAYS},
    **{f"opens_{day}": f"opening time on {calendar.day_name[day]}" for day in DAYS},
    **{f"closes_{day}": f"closing time on {calendar.day_name[day]}" for day in DAYS},
    "zone": "time zone",
    "escalate_to": "person for overdue reviews",
    "notice": "tick for the waiting notice",
    "notice_text": "text of the waiting notice",
    "notice_minutes": "minutes before the waiting notice",
}
TOGETHER = [("notice", "notice_text", "notice_minutes"), *((f"open_{n}", f"opens_{n}", f"closes_{n}") for n in DAYS)]


@router.get("")
def deadlines_page(page: AdminPage) -> Response:
    people = _reviewers(page.session)
    fields = _form_fields(load_sla(page.session), people)
    values = {"zones": zone_names(), "days": calendar.day_name, "channels": alert_channels(page.settings)}
    return page.render("tickets/deadlines.html", fields=fields, people=people, **values)


@router.post("")
def save_deadlines(post: AdminPost, shown: Shown, form: WholeForm) -> Response:
    with post.transaction() as session:
        before, people = lock_sla(session), _reviewers(session)
        present = _form_fields(before, people)
        sent = {
            name: name in form if isinstance(value, bool) else storable(str(form.get(name, ""))).strip()
            for name, value in present.items()
        }
        wanted = shown.merge(sent, present, labels=LABELS, together=TOGETHER)
        since = before.notice.since if before.notice else datetime.now(UTC)
        set_sla(session, post.actor, _sla_from_form(wanted, people, since))
        return post.redirect(router.prefix, "Hours and deadlines saved")


def _reviewers(session: Session) -> dict[str, User]:
    return {user.email: user for user in list_users(session) if user.can_review}


def _form_fields(sla: Sla, people: dict[str, User]) -> dict[str, Any]:
    """The SLA as the form shows it."""
    hours, notice = sla.hours, sla.notice
    fields: dict[str, Any] = {priority: f"{target:g}" for priority, target in sla.targets}
    for day in DAYS:
        opening = hours.week.get(day, DEFAULT_OPENING)
        fields[f"open_{day}"] = day in hours.week
        fields[f"opens_{day}"], fields[f"closes_{day}"] = f"{opening.opens:%H:%M}", f"{opening.closes:%H:%M}"
    return fields | {
        "zone": hours.zone,
        "holidays": ", ".join(map(str, sorted(hours.holidays))),
        "escalate_to": next((email for email, user in people.items() if user.id == sla.escalate_to), ""),
        "notice": notice is not None,
        "notice_text": notice.text if notice else DEFAULT_NOTICE,
        "notice_minutes": notice.after_minutes if notice else 10,
    }


def _sla_from_form(form: dict[str, Any], people: dict[str, User], since: datetime) -> Sla:
    if form["escalate_to"] and form["escalate_to"] not in people:
        raise InvalidInput("Choose an active reviewer or admin for overdue reviews.")
    week = {
        day: {"opens": form[f"opens_{day}"], "closes": form[f"closes_{day}"]} for day in DAYS if form[f"open_{day}"]
    }
    notice = {"text": form["notice_text"], "after_minutes": form["notice_minutes"], "since": since}
    values = {
        "hours": {"zone": form["zone"], "week": week, "holidays": _parse_holidays(form["holidays"])},
        "targets": {priority: form[priority] for priority in get_args(Priority)},
        "escalate_to": people[form["escalate_to"]].id if form["escalate_to"] else None,
        "notice": notice if form["notice"] else None,
    }
    return validated(Sla, values)


def _parse_holidays(text: str) -> list[date]:
    """Accepts only dates with the year first, because 01/02 means different days in different countries."""
    dates = []
    for word in filter(None, re.split(r"[\s,;]+", text)):
        try:
            year, month, day = re.split(r"[-/.]", word)
            dates.append(date.fromisoformat(f"{year}-{month:0>2}-{day:0>2}"))
        except ValueError:
            raise InvalidInput(f"Write the holiday {word[:40]!r} as year-month-day, such as 2027-12-25.") from None
    return dates
