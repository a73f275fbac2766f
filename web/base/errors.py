"""Turning errors into responses: JSON for programs, and a page for browsers."""

import logging
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect

from ticket_agent.base import errors
from ticket_agent.base.disk import is_disk_full_error
from ticket_agent.base.logs import log_failure
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.text.cleaning import storable
from ticket_agent.operations.health.problems import DISK_FULL
from web.base.console_auth import SignInNeeded
from web.base.rendering import redirect, render
from web.base.services import services_of

log = logging.getLogger("ticket_agent.web")

STATUS: dict[type[Exception], int] = {
    errors.NotAuthenticated: 401,
    errors.NotAllowed: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.TooManyAttempts: 429,
}
FOR_PROGRAMS = ("/api/", "/webhooks/", "/readyz", "/metrics")


def status_of(refusal: errors.Refusal) -> int:
    return STATUS.get(type(refusal), 422)


def install_error_handlers(app: FastAPI) -> None:
    for kind in (
        errors.Refusal,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        OSError,
        *DATABASE_UNREACHABLE,
    ):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(SignInNeeded, _ask_to_sign_in)


async def _ask_to_sign_in(request: Request, error: Exception) -> Response:
    """Redirect to the sign-in page. A request from the console's JavaScript, which sends this header, gets a 401."""
    if request.headers.get("x-csrf-token") is not None:
        return JSONResponse({"detail": str(error)}, 401)
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return redirect("/sign-in" if request.method != "GET" or here == "/" else f"/sign-in?{urlencode({'next': here})}")


async def _answer(request: Request, error: Exception) -> Response:
    status, cause, headers = _explain(request, error)
    cause = storable(cause)
    if request.url.path.startswith(FOR_PROGRAMS) or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": cause}, status, headers)
    mistyped = isinstance(error, RequestValidationError) and request.method == "GET"
    return render(request, "base/error.html", status, cause="This address leads nowhere." if mistyped else cause)


def _explain(request: Request, error: Exception) -> tuple[int, str, dict[str, str]]:
    match error:
        case errors.NotAuthenticated():
            return 401, str(error), {"www-authenticate": "Bearer"}
        case errors.Refusal():
            return status_of(error), str(error), {"x-unless": urlencode([error.unless])} if error.unless else {}
        case RequestValidationError():
            return 422, errors.describe_problems(error.errors()), {}
        case OSError() | HTTPException() if is_disk_full_error(error):
            log.warning("A request failed: the disk is full")
            return 503, "The server's disk is full. Try again once there is room.", {"retry-after": "60"}
        case OSError():
            raise error
        case HTTPException(status_code=400):
            return 422, _why_unreadable(error), {}
        case HTTPException():
            return error.status_code, error.detail, dict(error.headers or {})
        case ClientDisconnect():
            return 400, "The body was cut short.", {}
    if services_of(request).monitor.disk.explains(error):
        log.warning("A request failed: the database's disk is full")
        return 503, f"{DISK_FULL} Try again once there is room.", {"retry-after": "60"}
    log_failure(log, "A request failed", error)
    return 503, "The database cannot be reached just now. Try again shortly.", {"retry-after": "5"}


def _why_unreadable(error: HTTPException) -> str:
    match error.__context__:
        case RecursionError():
            return "The body is JSON nested too deeply."
        case MultiPartException() as refusal:
            return f"The form could not be read. {refusal.message}"
    return "The body could not be read."
