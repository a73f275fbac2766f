"""Settings → People: inviting staff, changing their roles, and password links."""

from typing import Literal

from fastapi import APIRouter, Response

from ticket_agent.base.errors import Conflict
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.setup.steps import steps_done
from ticket_agent.storage.accounts import links, tokens, users
from web.base.forms import Field, Posted, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage, ConsolePage

router = APIRouter(prefix="/settings/people")

StaffRole = Literal["viewer", "reviewer", "admin"]
# Only a link's hash is stored, so a page that lost the first response cannot be shown the link again.
LINK_LOST = "That went through, but the link was lost on the way. Press Password link for a new one."


@router.get("")
def people_page(page: AdminPage) -> Response:
    return _render(page, None)


@router.post("")
def invite(
    post: AdminPost, page: AdminPage, role: Posted[StaffRole], email: Field = "", name: Field = "", guided: bool = False
) -> Response:
    with post.transaction() as session:
        path = links.invite(session, post.actor, email, name, role)
        post.redirect("/setup/colleagues" if guided else router.prefix, LINK_LOST)
    return _render(page, path, guided=guided)


@router.post("/{user_id}")
def change(
    post: AdminPost,
    shown: Shown,
    user_id: RowId,
    role: Posted[StaffRole | None] = None,
    active: Posted[bool | None] = None,
) -> Response:
    """One form sends the role, and another whether the person is active."""
    with post.transaction() as session:
        user = users.lock_user(session, user_id)
        if active:
            shown.refuse_if_changed({"role": user.role}, f"{user.name} was given another role")
        sent = {name: value for name, value in {"role": role, "active": active}.items() if value is not None}
        wanted = shown.merge(sent, {"role": user.role, "active": user.active})
        had = tokens.lock_tokens_of(session, user)
        users.change_user(session, post.actor, user_id, wanted["role"], wanted["active"])
        revoked = len(had) - len(tokens.lock_tokens_of(session, user))
        if revoked and shown.differs("tokens", [token.id for token in had]):
            raise Conflict("This would revoke tokens that the page did not show. Open Settings → People again.")
        toast = f"{user.name} is {user.role if user.active else 'deactivated'}"
        if revoked:
            toast += f". {counted(revoked, 'token')} revoked"
        still_admin = user.id != post.user.id or user.role == "admin"
        return post.redirect(router.prefix if still_admin else "/", toast)


@router.post("/{user_id}/link")
def new_link(post: AdminPost, page: AdminPage, user_id: RowId) -> Response:
    with post.transaction() as session:
        path = links.reset_password(session, post.actor, user_id)
        post.redirect(router.prefix, LINK_LOST)
    return _render(page, path)


def _render(page: ConsolePage, path: str | None, *, guided: bool = False) -> Response:
    """`path` is a new password link. It is shown only once, in the response to the form that made it."""
    return page.render(
        "operations/setup/colleagues.html" if guided else "accounts/people.html",
        people=users.list_users(page.session),
        tokens=[token for token, _ in tokens.list_tokens(page.session)],
        linked=links.users_with_links(page.session),
        link=path and (page.settings.public_url or str(page.request.base_url)).rstrip("/") + path,
        step="colleagues",
        done=steps_done(page.session, page.settings),
        settings=page.settings,
    )
