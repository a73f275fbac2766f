"""Settings → Audit log."""

from typing import Literal

from fastapi import APIRouter, Response

from ticket_agent.storage import audit
from web.base.forms import QueryText, RowId
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/audit")

PAGE_SIZE = 100


@router.get("")
def audit_page(
    page: AdminPage, about: Literal["", "tickets", "settings"] = "", actor: QueryText = "", before: RowId = 0
) -> Response:
    entries = audit.read_log(page.session, about=about, actor=actor.strip(), before=before, limit=PAGE_SIZE + 1)
    more = len(entries) > PAGE_SIZE
    return page.render("accounts/audit_log.html", entries=entries[:PAGE_SIZE], more=more, about=about, actor=actor)
