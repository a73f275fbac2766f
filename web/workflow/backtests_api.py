"""The API for backtests."""

from typing import Annotated, Self
from uuid import UUID

from fastapi import APIRouter, Query, Response
from pydantic import Field

from ticket_agent.storage.models.replay import TurnVerdict
from ticket_agent.workflow.replay.backtests import planning, reports
from ticket_agent.workflow.replay.backtests.planning import Candidate
from web.base.api_auth import Admin
from web.base.downloads import backtest_csv
from web.base.schemas import ERRORS, Input, InWords, Number, Output
from web.base.services import AppServices, Services

router = APIRouter(prefix="/api/v1/backtests", tags=["backtests"], responses=ERRORS)


class BacktestIn(Input):
    candidate: Candidate = Candidate()
    tickets: int = Field(
        1000,
        description="How many of the latest answered or closed tickets.",
        json_schema_extra={"minimum": 1, "maximum": planning.MOST_TICKETS},
    )


class ReportOut(Output):
    id: int
    status: str = Field(description="planned, running, done, cancelled, or failed if no ticket could be compared.")
    candidate: Candidate
    tickets: int
    running: int
    expected_calls: int
    most_calls: int
    model_calls: int
    headline: str
    counts: dict[str, int] = Field(description="By group. A name with a dot is a part of the group before the dot.")

    @classmethod
    def read(cls, services: AppServices, backtest_id: int) -> Self:
        with services.database.reading() as session:
            return cls.model_validate(reports.read_report(session, backtest_id))


class CaseOut(Output):
    ticket_id: UUID
    question: str | None
    category: str | None
    fate: TurnVerdict | None = Field(description="The verdict on the draft at the time.")
    old_draft: str | None = Field(description="The draft at the time.")
    sent_text: str | None = Field(description="What the customer got. Null if nothing was sent.")
    todays_draft: str | None
    sends_today: bool
    new_draft: str | None
    would_send: bool
    review_reason: InWords


class Cases(Output):
    items: list[CaseOut]


@router.post("", status_code=201)
def plan(services: Services, actor: Admin, wanted: BacktestIn) -> ReportOut:
    """Plans a backtest, and says how many tickets and model calls it will take. Nothing runs until it is started."""
    with services.transaction() as session:
        planned = planning.plan_backtest(session, actor, services.settings, wanted.candidate, wanted.tickets)
    return ReportOut.read(services, planned.id)


@router.post("/{number}/start", status_code=202)
def start(services: Services, actor: Admin, number: Number) -> ReportOut:
    with services.transaction() as session:
        planning.start_backtest(session, actor, number)
    return ReportOut.read(services, number)


@router.post("/{number}/cancel")
def cancel(services: Services, actor: Admin, number: Number) -> ReportOut:
    with services.transaction() as session:
        planning.cancel_backtest(session, actor, number)
    return ReportOut.read(services, number)


@router.get("/{number}")
def get_report(services: Services, _: Admin, number: Number) -> ReportOut:
    return ReportOut.read(services, number)


@router.get("/{number}/tickets")
def list_cases(
    services: Services,
    _: Admin,
    number: Number,
    group: Annotated[str, Query(json_schema_extra={"enum": [*reports.GROUPS]})] = "all",
    offset: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Cases:
    """The tickets behind one count, 500 at a time."""
    with services.database.reading() as session:
        cases = reports.cases_in(session, planning.find_backtest(session, number).id, group, offset=offset, limit=500)
        return Cases.model_validate({"items": [case for case, _ in cases]})


@router.get("/{number}/csv", response_class=Response)
def export(services: Services, _: Admin, number: Number) -> Response:
    return backtest_csv(services, number)
