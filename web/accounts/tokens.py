"""Settings → API tokens."""

from fastapi import APIRouter, Response

from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.accounts import tokens
from ticket_agent.storage.accounts.roles import Role
from web.base.forms import Field, Posted, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/tokens")


@router.get("")
def tokens_page(page: AdminPage) -> Response:
    return page.render("accounts/tokens.html", tokens=tokens.list_tokens(page.session), secret=None)


@router.post("")
def create(post: AdminPost, page: AdminPage, role: Posted[Role], name: Field = "") -> Response:
    with post.transaction() as session:
        secret = tokens.create_token(session, post.actor, name, role)
        # A page that lost the first response gets this one instead, because only the secret's hash is stored.
        post.redirect(
            router.prefix, "The token was made, but its secret was lost on the way. Revoke it, and make another."
        )
    return page.render("accounts/tokens.html", tokens=tokens.list_tokens(page.session), secret=secret)


@router.post("/revoke")
def revoke(post: AdminPost, shown: Shown, name: Field = "") -> Response:
    with post.transaction() as session:
        if token := tokens.find_token(session, name):
            shown.refuse_if_changed({"token": token.id}, "Someone made a new token of this name")
        tokens.revoke_token(session, post.actor, name)
        return post.redirect(router.prefix, "Token revoked")


@router.post("/take-over")
def take_over(post: AdminPost, token: Posted[list[RowId]], from_people: bool = False) -> Response:
    with post.transaction() as session:
        taken = tokens.take_over_tokens(session, post.actor, token)
        page = "/settings/people" if from_people else router.prefix
        return post.redirect(page, f"You took over {counted(len(taken), 'token')}")
