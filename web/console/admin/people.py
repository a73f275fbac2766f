from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.access import links, users
from ticket_agent.onboarding.steps import steps_done
from web.console.auth import Admin, Field, RowId
from web.console.rendering import render_page, see
from web.services import Services

router = APIRouter(prefix="/settings/people")

StaffRole = Annotated[Literal["viewer", "reviewer", "admin"], Form()]


@router.get("")
def people_page(request: Request, services: Services, _: Admin) -> Response:
    return _page(request, services, None)


@router.post("")
def invite(
    request: Request,
    services: Services,
    staff: Admin,
    role: StaffRole,
    email: Field = "",
    name: Field = "",
    guided: bool = False,
) -> Response:
    with services.database.transaction() as session:
        path = links.invite(session, staff.actor, email, name, role)
    return _page(request, services, path, guided=guided)


@router.post("/{user_id}")
def change(
    services: Services, staff: Admin, user_id: RowId, role: StaffRole, active: Annotated[bool, Form()]
) -> Response:
    with services.database.transaction() as session:
        user = users.change_user(session, staff.actor, user_id, role, active)
    still_admin = user.id != staff.user.id or role == "admin"
    return see(router.prefix if still_admin else "/", f"{user.name} is {role if active else 'deactivated'}")


@router.post("/{user_id}/link")
def new_link(request: Request, services: Services, staff: Admin, user_id: RowId) -> Response:
    with services.database.transaction() as session:
        path = links.reset_password(session, staff.actor, user_id)
    return _page(request, services, path)


def _page(request: Request, services: Services, path: str | None, *, guided: bool = False) -> Response:
    """A link is shown once, in the answer to the form that made it."""
    with services.database.reading() as session:
        people, done = users.list_users(session), steps_done(session, services.settings)
    link = path and (services.settings.public_url or str(request.base_url)).rstrip("/") + path
    values = {"people": people, "link": link, "step": "colleagues", "done": done, "settings": services.settings}
    return render_page(request, "setup/colleagues.html" if guided else "admin/people.html", **values)
