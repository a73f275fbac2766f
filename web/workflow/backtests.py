"""The console's pages for planning a backtest and reading its report."""

from typing import Any

from fastapi import APIRouter, Response

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import validated
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.autonomy import VERDICT_LABELS
from ticket_agent.storage.models.triage import Policy
from ticket_agent.workflow.replay.backtests import planning, reports
from ticket_agent.workflow.replay.backtests.planning import Candidate
from web.base.console_auth import Admin
from web.base.downloads import backtest_csv
from web.base.forms import Field, Posted, Repeated, RowId, WholeForm, carried
from web.base.posts import AdminPost, ConsolePost
from web.base.rendering import AdminPage
from web.base.services import Services
from web.review.selection import PageNumber

router = APIRouter(prefix="/backtests")

USUAL_TICKETS = 1000
PAGE_SIZE = 25


@router.get("")
def backtests_page(page: AdminPage) -> Response:
    past = [reports.read_report(page.session, backtest.id) for backtest in planning.list_backtests(page.session)]
    categories = load_policies(page.session).categories
    return page.render("workflow/backtests.html", reports=past, categories=categories, model=page.settings.model)


@router.post("")
def plan(
    post: AdminPost,
    categories: Repeated[str],
    percent: Posted[float] = 90,
    tickets: Posted[int] = USUAL_TICKETS,
    model: Field = "",
) -> Response:
    policies = {name: {"threshold": percent / 100} for name in categories}
    return _plan(post, {"policies": policies, "model": model.strip() or None}, None, tickets)


# The next three routes are the "Backtest first" buttons. Each receives the form that would have saved the change.


@router.post("/policy")
def plan_for_policy(
    post: AdminPost, form: WholeForm, policy: Posted[Policy], percent: Posted[float], name: Field = ""
) -> Response:
    candidate = {"policies": {name: {"policy": policy, "threshold": percent / 100}}}
    return _plan(post, candidate, carried(form, "/settings/categories"))


@router.post("/guidance")
def plan_for_guidance(post: AdminPost, form: WholeForm, guidance: Field = "") -> Response:
    candidate = {"guidance": guidance.replace("\r\n", "\n").strip()}
    return _plan(post, candidate, carried(form, "/settings/guidance"))


@router.post("/article")
def plan_for_article(
    post: AdminPost, form: WholeForm, id: Field = "", title: Field = "", text: Field = "", status: Field = ""
) -> Response:
    article = {"id": id or title, "title": title, "text": text.replace("\r\n", "\n")}
    candidate = {"articles": [article | {"status": status or None}]}
    return _plan(post, candidate, carried(form, "/articles/edit"))


@router.get("/{number}")
def report_page(page: AdminPage, number: RowId, group: str = "", page_number: PageNumber = 0) -> Response:
    report, offset = reports.read_report(page.session, number), page_number * PAGE_SIZE
    cases = reports.cases_in(page.session, number, group, offset=offset, limit=PAGE_SIZE + 1) if group else []
    values = {"cases": cases[:PAGE_SIZE], "more": len(cases) > PAGE_SIZE, "group": group, "page": page_number}
    return page.render("workflow/backtest.html", report=report, verdicts=VERDICT_LABELS, **values)


@router.post("/{number}/start")
def start(post: AdminPost, number: RowId) -> Response:
    with post.transaction(then=Task.RUN_BACKTESTS) as session:
        planning.start_backtest(session, post.actor, number)
        return post.redirect(f"/backtests/{number}")


@router.post("/{number}/cancel")
def cancel(post: AdminPost, number: RowId) -> Response:
    with post.transaction() as session:
        planning.cancel_backtest(session, post.actor, number)
        return post.redirect(f"/backtests/{number}")


@router.get("/{number}/csv")
def export(services: Services, _: Admin, number: RowId) -> Response:
    return backtest_csv(services, number)


def _plan(
    post: ConsolePost, candidate: dict[str, Any], form: dict[str, Any] | None, tickets: int = USUAL_TICKETS
) -> Response:
    with post.transaction() as session:
        planned = planning.plan_backtest(session, post.actor, post.settings, validated(Candidate, candidate), tickets)
        planned.form = form
        return post.redirect(f"/backtests/{planned.id}")
