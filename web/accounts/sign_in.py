"""Signing in and out, and setting a password through a one-time link."""

import re

from fastapi import APIRouter, Request, Response

from ticket_agent.base.errors import InvalidInput, NotAuthenticated, TooManyAttempts
from ticket_agent.operations.demo.shop import DEMO_ADMIN
from ticket_agent.storage.accounts import links, sign_in
from ticket_agent.storage.installation import installation
from web.base.console_auth import cookie_name, set_sign_in_cookie
from web.base.errors import status_of
from web.base.forms import Field
from web.base.posts import ViewerPost
from web.base.rendering import redirect, render
from web.base.services import Services

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request, services: Services, next: str = "/") -> Response:
    with services.database.reading() as session:
        has_users = links.has_users(session)
    return render(request, "accounts/sign_in.html", next=next, email="", problem=None, has_users=has_users)


@router.post("/sign-in")
def submit_password(
    request: Request, services: Services, email: Field = "", password: Field = "", next: Field = "/"
) -> Response:
    address = request.client.host if request.client else ""
    try:
        secret = sign_in.sign_in_with_password(services.database, email, password, address)
    except (NotAuthenticated, TooManyAttempts) as refusal:
        form = {"next": next, "email": email, "problem": str(refusal)}
        return render(request, "accounts/sign_in.html", status_of(refusal), has_users=True, **form)
    return set_sign_in_cookie(request, redirect(local_path(next)), secret)


def local_path(path: str) -> str:
    """Return the path if it is on this site, or else "/". Browsers read "//host" and "/\\host" as other sites."""
    return path if re.fullmatch(r"/([\w?][\w\-/?=&%.+]*)?", path, re.ASCII) else "/"


@router.post("/sign-out")
def sign_out(post: ViewerPost) -> Response:
    with post.transaction() as session:
        sign_in.sign_out(session, post.staff.secret)
        response = post.redirect("/sign-in")
    response.delete_cookie(cookie_name(post.request))
    return response


@router.get("/welcome/{secret}")
def welcome_page(request: Request, services: Services, secret: str) -> Response:
    return _welcome(request, services, secret, 200, email="", name="", problem=None)


@router.post("/welcome/{secret}")
def accept_link(
    request: Request, services: Services, secret: str, email: Field = "", name: Field = "", password: Field = ""
) -> Response:
    try:
        with services.transaction() as session:
            user = links.use_link(session, secret, email=email, name=name, password=password)
            cookie = sign_in.start_sign_in(session, user)
            guided = user.role == "admin" and not installation(session).set_up
    except InvalidInput as refusal:
        return _welcome(request, services, secret, 422, email=email, name=name, problem=str(refusal))
    return set_sign_in_cookie(request, redirect("/setup" if guided else "/"), cookie)


def _welcome(request: Request, services: Services, secret: str, status: int, **form: str | None) -> Response:
    with services.transaction() as session:
        _, user = links.open_link(session, secret)
    values = {"user": user, "demo_admin": DEMO_ADMIN, "shortest": links.SHORTEST_PASSWORD}
    return render(request, "accounts/welcome.html", status, **values, **form)
