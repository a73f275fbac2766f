"""Every route of the app. Register a new API module in API, and a new page in CONSOLE.

A channel declares its own routes. Routers are matched in the order in which they are listed.
"""

from web.accounts import access, audit_log, sign_in
from web.assistant import autonomy, autonomy_api, instructions, tools, tools_api
from web.base import posts
from web.channels import intake, mail, settings
from web.knowledge import articles, categories, categories_api
from web.operations import data, health, privacy_api, setup
from web.review import insights, queue, saved_replies, shadow
from web.tickets import api, deadlines, decisions, events_api, handling, page
from web.workflow import backtests, backtests_api, history, history_api, recalls, recalls_api

# For programs. These routes are described in the OpenAPI document.
API = (
    intake.router,
    api.router,
    events_api.router,
    tools_api.router,
    history_api.router,
    categories_api.router,
    autonomy_api.router,
    backtests_api.router,
    recalls_api.router,
    privacy_api.router,
    health.router,
)
# For browsers. These routes refuse posts from other sites.
CONSOLE = (
    sign_in.router,
    posts.router,
    queue.router,
    page.router,
    decisions.router,
    handling.router,
    tools.router,
    mail.router,
    history.router,
    articles.router,
    backtests.router,
    recalls.router,
    insights.router,
    # Settings and the guided set-up
    categories.router,
    autonomy.router,
    instructions.router,
    saved_replies.router,
    deadlines.router,
    shadow.router,
    settings.router,
    access.router,
    data.router,
    audit_log.router,
    setup.router,
)
