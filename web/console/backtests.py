from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.errors import validated
from ticket_agent.policy import load_policies
from ticket_agent.replay import backtests, reports
from ticket_agent.replay.candidates import Candidate
from ticket_agent.triage.models import Policy
from web.console.auth import Admin, Field, RowId, Staff
from web.console.rendering import render_page, see
from web.console.selection import Page
from web.downloads import backtest_csv
from web.services import AppServices, Services

router = APIRouter(prefix="/backtests")

USUAL_TICKETS = 1000
PAGE_SIZE = 25


@router.get("")
def backtests_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        past = [reports.read_report(session, backtest.id) for backtest in backtests.list_backtests(session)]
        categories = load_policies(session).categories
    return render_page(
        request, "replay/backtests.html", reports=past, categories=categories, model=services.settings.model
    )


@router.post("")
def plan(
    services: Services,
    staff: Admin,
    categories: Annotated[list[str], Form(default_factory=list)],
    percent: Annotated[float, Form()] = 90,
    tickets: Annotated[int, Form()] = USUAL_TICKETS,
    model: Field = "",
) -> Response:
    policies = {name: {"threshold": percent / 100} for name in categories}
    return _plan(services, staff, {"policies": policies, "model": model.strip() or None}, tickets)


# These three take the forms of the pages where the change would be saved.


@router.post("/policy")
def plan_for_policy(
    services: Services,
    staff: Admin,
    policy: Annotated[Policy, Form()],
    percent: Annotated[float, Form()],
    name: Field = "",
) -> Response:
    return _plan(services, staff, {"policies": {name: {"policy": policy, "threshold": percent / 100}}})


@router.post("/guidance")
def plan_for_guidance(services: Services, staff: Admin, guidance: Field = "") -> Response:
    return _plan(services, staff, {"guidance": guidance.replace("\r\n", "\n")})


@router.post("/article")
def plan_for_article(
    services: Services, staff: Admin, id: Field = "", title: Field = "", text: Field = "", status: Field = ""
) -> Response:
    article = {"id": id or title, "title": title, "text": text.replace("\r\n", "\n")}
    return _plan(services, staff, {"articles": [article | {"status": status or None}]})


@router.get("/{number}")
def report_page(
    request: Request, services: Services, _: Admin, number: RowId, group: str = "", page: Page = 0
) -> Response:
    with services.database.reading() as session:
        report = reports.read_report(session, number)
        cases = reports.cases_in(session, number, group, offset=page * PAGE_SIZE, limit=PAGE_SIZE + 1) if group else []
    values = {"cases": cases[:PAGE_SIZE], "more": len(cases) > PAGE_SIZE, "group": group, "page": page}
    return render_page(request, "replay/backtest.html", report=report, **values)


@router.post("/{number}/start")
def start(services: Services, staff: Admin, number: RowId) -> Response:
    with services.database.transaction() as session:
        backtests.start_backtest(session, staff.actor, number)
    services.hints.send("backtests")
    return see(f"/backtests/{number}")


@router.post("/{number}/cancel")
def cancel(services: Services, staff: Admin, number: RowId) -> Response:
    with services.database.transaction() as session:
        backtests.cancel_backtest(session, staff.actor, number)
    return see(f"/backtests/{number}")


@router.get("/{number}/csv")
def export(services: Services, _: Admin, number: RowId) -> Response:
    return backtest_csv(services, number)


def _plan(services: AppServices, staff: Staff, candidate: dict[str, object], tickets: int = USUAL_TICKETS) -> Response:
    with services.database.transaction() as session:
        planned = backtests.plan_backtest(
            session, staff.actor, services.settings, validated(Candidate, candidate), tickets
        )
    return see(f"/backtests/{planned.id}")
