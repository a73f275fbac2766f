"""Settings → People: inviting staff, changing their roles, and password links."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.base.errors import Conflict
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.setup.steps import steps_done
from ticket_agent.storage.accounts import links, tokens, users
from web.base.console_auth import Admin
from web.base.forms import Field, RowId, Shown
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/people")

StaffRole = Literal["viewer", "reviewer", "admin"]
# Only a link's hash is stored, so a page that lost the first response cannot be shown the link again.
LINK_LOST = "That went through, but the link was lost on the way. Press Password link for a new one."


@router.get("")
def people_page(request: Request, services: Services, _: Admin) -> Response:
    return _page(request, services, None)


@router.post("")
def invite(
    request: Request,
    services: Services,
    post: Post,
    staff: Admin,
    role: Annotated[StaffRole, Form()],
    email: Field = "",
    name: Field = "",
    guided: bool = False,
) -> Response:
    with post.transaction() as session:
        path = links.invite(session, staff.actor, email, name, role)
        post.see("/setup/colleagues" if guided else router.prefix, LINK_LOST)
    return _page(request, services, path, guided=guided)


@router.post("/{user_id}")
def change(
    post: Post,
    staff: Admin,
    shown: Shown,
    user_id: RowId,
    role: Annotated[StaffRole | None, Form()] = None,
    active: Annotated[bool | None, Form()] = None,
) -> Response:
    """One form sends the role, and another whether the person is active."""
    with post.transaction() as session:
        user = users.lock_user(session, user_id)
        if active:
            shown.refuse_if_changed({"role": user.role}, f"{user.name} was given another role")
        sent = {name: value for name, value in {"role": role, "active": active}.items() if value is not None}
        wanted = shown.merge(sent, {"role": user.role, "active": user.active})
        had = tokens.lock_tokens_of(session, user)
        users.change_user(session, staff.actor, user_id, wanted["role"], wanted["active"])
        revoked = len(had) - len(tokens.lock_tokens_of(session, user))
        if revoked and shown.differs("tokens", [token.id for token in had]):
            raise Conflict("This would revoke tokens that the page did not show. Open Settings → People again.")
        toast = f"{user.name} is {user.role if user.active else 'deactivated'}"
        if revoked:
            toast += f". {counted(revoked, 'token')} revoked"
        still_admin = user.id != staff.user.id or user.role == "admin"
        return post.see(router.prefix if still_admin else "/", toast)


@router.post("/{user_id}/link")
def new_link(request: Request, services: Services, post: Post, staff: Admin, user_id: RowId) -> Response:
    with post.transaction() as session:
        path = links.reset_password(session, staff.actor, user_id)
        post.see(router.prefix, LINK_LOST)
    return _page(request, services, path)


def _page(request: Request, services: Services, path: str | None, *, guided: bool = False) -> Response:
    """`path` is a new password link. It is shown only once, in the response to the form that made it."""
    with services.database.reading() as session:
        values = {
            "people": users.list_users(session),
            "tokens": [token for token, _ in tokens.list_tokens(session)],
            "linked": links.users_with_links(session),
            "done": steps_done(session, services.settings),
        }
    link = path and (services.settings.public_url or str(request.base_url)).rstrip("/") + path
    template = "operations/setup/colleagues.html" if guided else "accounts/people.html"
    return render_page(request, template, link=link, step="colleagues", settings=services.settings, **values)
