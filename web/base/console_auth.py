"""Authenticating console requests by cookie, and protecting forms against cross-site request forgery."""

import hmac
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from ticket_agent.base.errors import NotAllowed, NotAuthenticated
from ticket_agent.storage.accounts.roles import Actor, Role
from ticket_agent.storage.accounts.sign_in import SIGN_IN_LIFETIME, signed_in_user
from ticket_agent.storage.models.accounts import User
from web.base.services import services_of


class SignInNeeded(NotAuthenticated):
    pass


@dataclass(frozen=True)
class Staff:
    user: User
    secret: str

    @property
    def actor(self) -> Actor:
        return self.user.actor

    @property
    def csrf_token(self) -> str:
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()


class StaffRequest:
    """A request from a signed-in person, with what every console route needs. Pages and posts build on it."""

    def __init__(self, request: Request, staff: Staff) -> None:
        self.request, self.services = request, services_of(request)
        self.staff, self.user, self.actor = staff, staff.user, staff.actor
        # These are the settings at the request's start. Connecting a model or a channel replaces `services.settings`.
        self.settings, self.database = self.services.settings, self.services.database


def cookie_name(request: Request) -> str:
    # Cookies ignore ports, and several installations may share a host.
    return f"ticket_agent_{request.url.port or 'default'}"


def set_sign_in_cookie(request: Request, response: Response, secret: str) -> Response:
    public_url = services_of(request).settings.public_url or ""
    response.set_cookie(
        cookie_name(request),
        secret,
        max_age=int(SIGN_IN_LIFETIME.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https" or public_url.startswith("https:"),
    )
    return response


async def refuse_other_sites(request: Request) -> None:
    """Refuse a post that the browser says came from another site. This also covers sign-in, which has no CSRF token."""
    if request.method == "GET":
        return
    if site := request.headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    else:
        ours = (request.headers.get("host"), urlsplit(services_of(request).settings.public_url or "").netloc or None)
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] not in ours
    if foreign:
        raise NotAllowed("This form was sent from another site.")


def _look_up(request: Request, secret: str) -> User | None:
    with services_of(request).database.transaction() as session:
        return signed_in_user(session, secret)


@cache
def signed_in_as(role: Role) -> Any:
    """The result is cached so that FastAPI runs the check once, however many of a route's parameters need it."""

    async def check(request: Request) -> Staff:
        secret = request.cookies.get(cookie_name(request))
        user = await run_in_threadpool(_look_up, request, secret) if secret else None
        if not (user and secret):
            raise SignInNeeded("Your sign-in has ended. Sign in again.")
        staff = request.state.staff = Staff(user, secret)
        if request.method != "GET":
            sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf_token")
            if not hmac.compare_digest(str(sent).encode(errors="replace"), staff.csrf_token.encode()):
                raise NotAllowed("This form is out of date. Reload the page, and try again.")
        staff.actor.require(role)
        return staff

    return Depends(check)


Viewer = Annotated[Staff, signed_in_as("viewer")]
Reviewer = Annotated[Staff, signed_in_as("reviewer")]
Admin = Annotated[Staff, signed_in_as("admin")]
