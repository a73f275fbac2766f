"""Settings → API tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.accounts import tokens
from ticket_agent.storage.accounts.roles import Role
from web.base.console_auth import Admin
from web.base.forms import Field, RowId, Shown
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/tokens")


@router.get("")
def tokens_page(request: Request, services: Services, _: Admin) -> Response:
    return _page(request, services, None)


@router.post("")
def create(
    request: Request, services: Services, post: Post, staff: Admin, role: Annotated[Role, Form()], name: Field = ""
) -> Response:
    with post.transaction() as session:
        secret = tokens.create_token(session, staff.actor, name, role)
        # A page that lost the first response gets this one instead, because only the secret's hash is stored.
        post.see(router.prefix, "The token was made, but its secret was lost on the way. Revoke it, and make another.")
    return _page(request, services, secret)


@router.post("/revoke")
def revoke(post: Post, staff: Admin, shown: Shown, name: Field = "") -> Response:
    with post.transaction() as session:
        if token := tokens.find_token(session, name):
            shown.refuse_if_changed({"token": token.id}, "Someone made a new token of this name")
        tokens.revoke_token(session, staff.actor, name)
        return post.see(router.prefix, "Token revoked")


@router.post("/take-over")
def take_over(post: Post, staff: Admin, token: Annotated[list[RowId], Form()], from_people: bool = False) -> Response:
    with post.transaction() as session:
        taken = tokens.take_over_tokens(session, staff.actor, token)
        page = "/settings/people" if from_people else router.prefix
        return post.see(page, f"You took over {counted(len(taken), 'token')}")


def _page(request: Request, services: Services, secret: str | None) -> Response:
    with services.database.reading() as session:
        live = tokens.list_tokens(session)
    return render_page(request, "accounts/tokens.html", tokens=live, secret=secret)
