"""The settings pages for who has access: people with their password links, and API tokens."""

from typing import Literal

from fastapi import APIRouter, Response

from ticket_agent.base.errors import Conflict
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.setup.steps import steps_done
from ticket_agent.storage.accounts import links, tokens, users
from ticket_agent.storage.accounts.roles import Role
from web.base.forms import Field, Posted, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage, ConsolePage

router = APIRouter(prefix="/settings")

StaffRole = Literal["viewer", "reviewer", "admin"]
# Only the hash of a link or a token is stored, so a page that lost the first response gets these toasts instead.
LINK_LOST = "That went through, but the link was lost on the way. Press Password link for a new one."
SECRET_LOST = "The token was made, but its secret was lost on the way. Revoke it, and make another."


@router.get("/people")
def people_page(page: AdminPage) -> Response:
    return _render_people(page, None)


@router.post("/people")
def invite(
    post: AdminPost, page: AdminPage, role: Posted[StaffRole], email: Field = "", name: Field = "", guided: bool = False
) -> Response:
    with post.transaction() as session:
        path = links.invite(session, post.actor, email, name, role)
        post.redirect("/setup/colleagues" if guided else "/settings/people", LINK_LOST)
    return _render_people(page, path, guided=guided)


@router.post("/people/{user_id}")
def change_person(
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
        return post.redirect("/settings/people" if still_admin else "/", toast)


@router.post("/people/{user_id}/link")
def new_link(post: AdminPost, page: AdminPage, user_id: RowId) -> Response:
    with post.transaction() as session:
        path = links.reset_password(session, post.actor, user_id)
        post.redirect("/settings/people", LINK_LOST)
    return _render_people(page, path)


def _render_people(page: ConsolePage, path: str | None, *, guided: bool = False) -> Response:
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


@router.get("/tokens")
def tokens_page(page: AdminPage) -> Response:
    return page.render("accounts/tokens.html", tokens=tokens.list_tokens(page.session), secret=None)


@router.post("/tokens")
def create_token(post: AdminPost, page: AdminPage, role: Posted[Role], name: Field = "") -> Response:
    with post.transaction() as session:
        secret = tokens.create_token(session, post.actor, name, role)
        post.redirect("/settings/tokens", SECRET_LOST)
    return page.render("accounts/tokens.html", tokens=tokens.list_tokens(page.session), secret=secret)


@router.post("/tokens/revoke")
def revoke_token(post: AdminPost, shown: Shown, name: Field = "") -> Response:
    with post.transaction() as session:
        if token := tokens.find_token(session, name):
            shown.refuse_if_changed({"token": token.id}, "Someone made a new token of this name")
        tokens.revoke_token(session, post.actor, name)
        return post.redirect("/settings/tokens", "Token revoked")


@router.post("/tokens/take-over")
def take_over_tokens(post: AdminPost, token: Posted[list[RowId]], from_people: bool = False) -> Response:
    with post.transaction() as session:
        taken = tokens.take_over_tokens(session, post.actor, token)
        page = "/settings/people" if from_people else "/settings/tokens"
        return post.redirect(page, f"You took over {counted(len(taken), 'token')}")
