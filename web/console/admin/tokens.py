from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.access import tokens
from ticket_agent.access.roles import Role
from web.console.auth import Admin, Field
from web.console.rendering import render_page, see
from web.services import Services

router = APIRouter(prefix="/settings/tokens")


@router.get("")
def tokens_page(request: Request, services: Services, _: Admin) -> Response:
    return _page(request, services, None)


@router.post("")
def create(
    request: Request, services: Services, staff: Admin, role: Annotated[Role, Form()], name: Field = ""
) -> Response:
    with services.database.transaction() as session:
        secret = tokens.create_token(session, staff.actor, name, role)
    return _page(request, services, secret)


@router.post("/revoke")
def revoke(services: Services, staff: Admin, name: Field = "") -> Response:
    with services.database.transaction() as session:
        tokens.revoke_token(session, staff.actor, name)
    return see(router.prefix, "Token revoked")


def _page(request: Request, services: Services, secret: str | None) -> Response:
    with services.database.reading() as session:
        live = tokens.list_tokens(session)
    return render_page(request, "admin/tokens.html", tokens=live, secret=secret)
