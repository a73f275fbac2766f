"""The console's pages for planning a backtest and reading its report."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import validated
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.autonomy import VERDICT_LABELS
from ticket_agent.storage.models.triage import Policy
from ticket_agent.workflow.replay.backtests import planning, reports
from ticket_agent.workflow.replay.backtests.planning import Candidate
from web.base.console_auth import Admin, Staff
from web.base.downloads import backtest_csv
from web.base.forms import Field, RowId, WholeForm, carried
from web.base.posts import ConsolePost, Post
from web.base.rendering import render_page
from web.base.services import AppServices, Services
from web.review.selection import Page

router = APIRouter(prefix="/backtests")

USUAL_TICKETS = 1000
PAGE_SIZE = 25


@router.get("")
def backtests_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        past = [reports.read_report(session, backtest.id) for backtest in planning.list_backtests(session)]
        categories = load_policies(session).categories
    return render_page(
        request, "workflow/backtests.html", reports=past, categories=categories, model=services.settings.model
    )


@router.post("")
def plan(
    services: Services,
    post: Post,
    staff: Admin,
    categories: Annotated[list[str], Form(default_factory=list)],
    percent: Annotated[float, Form()] = 90,
    tickets: Annotated[int, Form()] = USUAL_TICKETS,
    model: Field = "",
) -> Response:
    policies = {name: {"threshold": percent / 100} for name in categories}
    return _plan(services, post, staff, {"policies": policies, "model": model.strip() or None}, None, tickets)


# The next three routes are the "Backtest first" buttons. Each receives the form that would have saved the change.


@router.post("/policy")
def plan_for_policy(
    services: Services,
    post: Post,
    staff: Admin,
    form: WholeForm,
    policy: Annotated[Policy, Form()],
    percent: Annotated[float, Form()],
    name: Field = "",
) -> Response:
    candidate = {"policies": {name: {"policy": policy, "threshold": percent / 100}}}
    return _plan(services, post, staff, candidate, carried(form, "/settings/categories"))


@router.post("/guidance")
def plan_for_guidance(services: Services, post: Post, staff: Admin, form: WholeForm, guidance: Field = "") -> Response:
    candidate = {"guidance": guidance.replace("\r\n", "\n").strip()}
    return _plan(services, post, staff, candidate, carried(form, "/settings/guidance"))


@router.post("/article")
def plan_for_article(
    services: Services,
    post: Post,
    staff: Admin,
    form: WholeForm,
    id: Field = "",
    title: Field = "",
    text: Field = "",
    status: Field = "",
) -> Response:
    article = {"id": id or title, "title": title, "text": text.replace("\r\n", "\n")}
    candidate = {"articles": [article | {"status": status or None}]}
    return _plan(services, post, staff, candidate, carried(form, "/articles/edit"))


@router.get("/{number}")
def report_page(
    request: Request, services: Services, _: Admin, number: RowId, group: str = "", page: Page = 0
) -> Response:
    with services.database.reading() as session:
        report = reports.read_report(session, number)
        cases = reports.cases_in(session, number, group, offset=page * PAGE_SIZE, limit=PAGE_SIZE + 1) if group else []
    values = {"cases": cases[:PAGE_SIZE], "more": len(cases) > PAGE_SIZE, "group": group, "page": page}
    return render_page(request, "workflow/backtest.html", report=report, verdicts=VERDICT_LABELS, **values)


@router.post("/{number}/start")
def start(post: Post, staff: Admin, number: RowId) -> Response:
    with post.transaction(then=Task.RUN_BACKTESTS) as session:
        planning.start_backtest(session, staff.actor, number)
        return post.see(f"/backtests/{number}")


@router.post("/{number}/cancel")
def cancel(post: Post, staff: Admin, number: RowId) -> Response:
    with post.transaction() as session:
        planning.cancel_backtest(session, staff.actor, number)
        return post.see(f"/backtests/{number}")


@router.get("/{number}/csv")
def export(services: Services, _: Admin, number: RowId) -> Response:
    return backtest_csv(services, number)


def _plan(
    services: AppServices,
    post: ConsolePost,
    staff: Staff,
    candidate: dict[str, Any],
    form: dict[str, Any] | None,
    tickets: int = USUAL_TICKETS,
) -> Response:
    with post.transaction() as session:
        change = validated(Candidate, candidate)
        planned = planning.plan_backtest(session, staff.actor, services.settings, change, tickets)
        planned.form = form
        return post.see(f"/backtests/{planned.id}")
