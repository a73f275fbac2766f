"""The insights page, and the page of one knowledge gap."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.assistant.policy import load_policies
from ticket_agent.review.insights import gaps
from ticket_agent.review.insights.figures import COLUMNS, period_start, read_figures
from ticket_agent.storage.models.autonomy import VERDICT_LABELS
from web.base.forms import RowId
from web.base.rendering import ViewerPage

router = APIRouter(prefix="/insights")

Days = Annotated[int, Query(ge=1, le=366)]


@router.get("")
def insights_page(page: ViewerPage, days: Days = 30) -> Response:
    return page.render(
        "review/insights.html",
        days=days,
        figures=read_figures(page.session, page.settings, days),
        verdicts=[VERDICT_LABELS[one] for one in COLUMNS],
        budget=load_autonomy(page.session).budget,
        gaps=gaps.list_gaps(page.session, period_start(page.session, days)),
    )


@router.get("/gaps/{gap}")
def gap_page(page: ViewerPage, gap: RowId, days: Days = 366) -> Response:
    members = gaps.gap_members(page.session, gap, period_start(page.session, days))
    categories = load_policies(page.session).categories
    article = next((review.covered_by for review, _ in members if review.covered_by), None)
    values = {"members": members, "article": article, "proposal": gaps.propose_article(members)}
    return page.render("review/gap.html", gap=gap, days=days, categories=categories, **values)
