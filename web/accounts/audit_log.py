"""Settings → Audit log."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from ticket_agent.storage import audit
from web.base.console_auth import Admin
from web.base.forms import QueryText, RowId
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/audit")

PAGE_SIZE = 100


@router.get("")
def audit_page(
    request: Request,
    services: Services,
    _: Admin,
    about: Literal["", "tickets", "settings"] = "",
    actor: QueryText = "",
    before: RowId = 0,
) -> Response:
    with services.database.reading() as session:
        entries = audit.read_log(session, about=about, actor=actor.strip(), before=before, limit=PAGE_SIZE + 1)
    values = {"entries": entries[:PAGE_SIZE], "more": len(entries) > PAGE_SIZE, "about": about, "actor": actor}
    return render_page(request, "accounts/audit_log.html", **values)
