from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from web.accounts import audit_log, people, sign_in, tokens
from web.assistant import autonomy, guidance, incidents, rules, tools
from web.base import posts
from web.base.console_auth import SignInNeeded, refuse_other_sites
from web.base.rendering import see
from web.channels import mail, settings
from web.knowledge import articles, categories
from web.operations import data, setup
from web.review import insights, queue, saved_replies, shadow
from web.tickets import deadlines, decisions, handling, page
from web.workflow import backtests, history, recalls

WORKING = (
    sign_in,
    posts,
    queue,
    page,
    decisions,
    handling,
    tools,
    mail,
    history,
    articles,
    backtests,
    recalls,
    insights,
)
SETTINGS = (
    categories,
    autonomy,
    guidance,
    saved_replies,
    rules,
    deadlines,
    incidents,
    shadow,
    settings,
    people,
    tokens,
    data,
    audit_log,
    setup,
)


def install_console(app: FastAPI) -> None:
    for module in (*WORKING, *SETTINGS):
        app.include_router(module.router, dependencies=[Depends(refuse_other_sites)], include_in_schema=False)
    app.add_exception_handler(SignInNeeded, _ask_to_sign_in)


async def _ask_to_sign_in(request: Request, error: Exception) -> Response:
    if request.headers.get("x-csrf-token") is not None:
        return JSONResponse({"detail": str(error)}, 401)
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return see("/sign-in" if request.method != "GET" or here == "/" else f"/sign-in?{urlencode({'next': here})}")
