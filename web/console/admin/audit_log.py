from typing import Literal

from fastapi import APIRouter, Request, Response

from ticket_agent import audit
from web.console.auth import Admin, RowId
from web.console.rendering import render_page
from web.console.selection import Words
from web.services import Services

router = APIRouter(prefix="/settings/audit")

PAGE_SIZE = 100


@router.get("")
def audit_page(
    request: Request,
    services: Services,
    _: Admin,
    about: Literal["", "tickets", "settings"] = "",
    actor: Words = "",
    before: RowId = 0,
) -> Response:
    with services.database.reading() as session:
        entries = audit.read_log(session, about=about, actor=actor.strip(), before=before, limit=PAGE_SIZE + 1)
    values = {"entries": entries[:PAGE_SIZE], "more": len(entries) > PAGE_SIZE, "about": about, "actor": actor}
    return render_page(request, "admin/audit_log.html", **values)
