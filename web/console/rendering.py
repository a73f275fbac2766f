from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from web.services import services_of


def span(seconds: float) -> str:
    """A length of time in its largest unit, such as "3 h"."""
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return "just now" if seconds < 60 else f"{span(seconds)} ago"


templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {"ago": ago, "percent": "{:.0%}".format}


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    page = templates.get_template(template).render(
        request=request, staff=getattr(request.state, "staff", None), demo=services_of(request).demo, **values
    )
    return HTMLResponse(page, status)


def see(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
