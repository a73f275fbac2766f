"""Rendering the console's templates, with their filters, and redirecting with a toast."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ticket_agent.assistant.autonomy.certificate import Autonomy
from ticket_agent.assistant.policy import open_incidents
from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.reasons import explain
from ticket_agent.base.text.differences import differences
from ticket_agent.operations.dispatch.presence import worker_is_alive
from ticket_agent.operations.health.problems import NO_DATABASE, NO_WORKER, Problem
from ticket_agent.review.queue import count_views
from ticket_agent.storage.accounts.roles import Role
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.tickets import name_of
from ticket_agent.tickets.queries import unsent_replies
from ticket_agent.workflow.replay.recalls.states import has_recalls
from web.base import wording
from web.base.console_auth import Staff, StaffRequest, signed_in_as
from web.base.services import services_of

TOAST_COOKIE = "ticket_agent_toast"


def span(seconds: float) -> str:
    """Format a duration in its largest unit, such as "3 h"."""
    unit, length = next((step for step in (("d", 86400), ("h", 3600)) if seconds >= step[1]), ("min", 60))
    return f"{max(int(seconds / length + 0.05), 1)} {unit}"


def seconds_until(when: datetime) -> float:
    return (when - datetime.now(UTC)).total_seconds()


def ago(when: datetime) -> str:
    seconds = -seconds_until(when)
    return "just now" if seconds < 60 else f"{span(seconds)} ago"


def without_password(url: str) -> str:
    return re.sub(r"(://[^:/]*):[^/]*@", r"\1@", url)


def with_query(path: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "ago": ago,
    "span": span,
    "seconds_until": seconds_until,
    "percent": "{:.0%}".format,
    "count": "{:,}".format,
    "without_password": without_password,
    "call_in_words": describe_call,
    "in_words": wording.describe_event,
    "explain": explain,
    "name_of": name_of,
    "apart_from": wording.apart_from,
    "as_form_values": wording.as_form_values,
    "delivery_in_words": wording.delivery_in_words,
    "origin_of": wording.origin_of,
    "file_name": wording.file_name,
    "unsent_in_words": wording.unsent_in_words,
}
templates.globals |= {"with_query": with_query, "differences": differences, "OUT_OF_SCOPE": wording.OUT_OF_SCOPE}


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Render a page without the console's frame, or a part of a page."""
    page = templates.get_template(template).render(
        request=request, staff=getattr(request.state, "staff", None), demo=services_of(request).demo, **values
    )
    return HTMLResponse(page, status)


class ConsolePage(StaffRequest):
    """A request for a page inside the console's frame.

    `session` reads one snapshot, and holds a connection from its first query until `render`. To give the connection
    back before slow work, read inside `with page.session`.
    """

    def __init__(self, request: Request, staff: Staff) -> None:
        super().__init__(request, staff)
        self.session = self.database.reading()

    def render(self, template: str, /, **values: Any) -> HTMLResponse:
        """Render the page with the navigation, the banners, and the toast that the last post left."""
        with self.session as session:
            frame = {
                "counts": count_views(session, self.user),
                "unsent": unsent_replies(session, self.actor.name),
                "has_recalls": has_recalls(session),
                "incidents": open_incidents(session),
                "stopped": (row := installation(session)).auto_send_stopped,
                "autonomy": Autonomy.model_validate(row.autonomy),
                "problems": self._problems(),
                "shadow": row.shadow,
                "held": row.held,
                "set_up": row.set_up,
            }
        toast = None if "x-live" in self.request.headers else _toast(self.request)
        response = render(self.request, template, **frame, toast=toast, **values)
        if toast:
            response.delete_cookie(TOAST_COOKIE)
        return response

    def _problems(self) -> list[Problem]:
        """Return the monitor's last problems, except that this request checks the workers and the database afresh."""
        away = time.monotonic() > self.services.restarting_until and not worker_is_alive(self.session)
        others = [problem for problem in self.services.monitor.problems if problem not in (NO_WORKER, NO_DATABASE)]
        return [NO_WORKER, *others] if away else others


def _page_for(role: Role) -> Any:
    def open_page(request: Request, staff: Annotated[Staff, signed_in_as(role)]) -> Iterator[ConsolePage]:
        page = ConsolePage(request, staff)
        with page.session:
            yield page

    return Depends(open_page, scope="function")


ViewerPage = Annotated[ConsolePage, _page_for("viewer")]
ReviewerPage = Annotated[ConsolePage, _page_for("reviewer")]
AdminPage = Annotated[ConsolePage, _page_for("admin")]


def redirect(path: str, toast: str = "", **undo: object) -> RedirectResponse:
    """Redirect with a 303, and show `toast` there. `undo` gives its Undo button a ticket, revision and seconds."""
    response = RedirectResponse(path, 303)
    if toast:
        content = quote(json.dumps({"text": toast, "undo": undo}, default=str))
        response.set_cookie(TOAST_COOKIE, content, max_age=10, httponly=True, samesite="strict")
    return response


def _toast(request: Request) -> Any:
    with suppress(KeyError, ValueError):
        return json.loads(unquote(request.cookies[TOAST_COOKIE]))
    return None
