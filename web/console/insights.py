from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ticket_agent.autonomy.trust import load_trust
from ticket_agent.insights import gaps
from ticket_agent.insights.figures import read_figures
from ticket_agent.policy import load_policies
from web.console.auth import RowId, Viewer
from web.console.rendering import render_page
from web.services import Services

router = APIRouter(prefix="/insights")


@router.get("")
def insights_page(
    request: Request, services: Services, _: Viewer, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> Response:
    with services.database.reading() as session:
        figures, trust, found = (
            read_figures(session, services.settings, days),
            load_trust(session),
            gaps.list_gaps(session),
        )
    return render_page(request, "insights.html", days=days, figures=figures, budget=trust.budget, gaps=found)


@router.get("/gaps/{gap}")
def gap_page(request: Request, services: Services, _: Viewer, gap: RowId) -> Response:
    with services.database.reading() as session:
        members, categories = gaps.members_of(session, gap), load_policies(session).categories
    return render_page(
        request, "gap.html", gap=gap, members=members, proposal=gaps.propose_article(members), categories=categories
    )
