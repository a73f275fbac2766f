"""The insights page, and the page of one knowledge gap."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.assistant.policy import load_policies
from ticket_agent.review.insights import gaps
from ticket_agent.review.insights.figures import COLUMNS, period_start, read_figures
from ticket_agent.storage.models.autonomy import VERDICT_LABELS
from web.base.console_auth import Viewer
from web.base.forms import RowId
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/insights")

Days = Annotated[int, Query(ge=1, le=366)]


@router.get("")
def insights_page(request: Request, services: Services, _: Viewer, days: Days = 30) -> Response:
    with services.database.reading() as session:
        values = {
            "figures": read_figures(session, services.settings, days),
            "verdicts": [VERDICT_LABELS[one] for one in COLUMNS],
            "budget": load_autonomy(session).budget,
            "gaps": gaps.list_gaps(session, period_start(session, days)),
        }
    return render_page(request, "review/insights.html", days=days, **values)


@router.get("/gaps/{gap}")
def gap_page(request: Request, services: Services, _: Viewer, gap: RowId, days: Days = 366) -> Response:
    with services.database.reading() as session:
        members = gaps.gap_members(session, gap, period_start(session, days))
        categories = load_policies(session).categories
    article = next((review.covered_by for review, _ in members if review.covered_by), None)
    values = {"members": members, "article": article, "proposal": gaps.propose_article(members)}
    return render_page(request, "review/gap.html", gap=gap, days=days, categories=categories, **values)
