from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Query, Request, Response

from ticket_agent.desk.browsing import article_history
from ticket_agent.errors import NotFound
from ticket_agent.knowledge.articles import read_versions
from ticket_agent.replay import recalls
from ticket_agent.tickets.reruns import rerun_failed
from web.console.auth import Admin, Field, RowId
from web.console.rendering import render_page, see
from web.console.selection import Words
from web.services import Services

router = APIRouter(prefix="/recalls")


@router.get("/new")
def preview(
    request: Request, services: Services, _: Admin, article: Words, version: Annotated[int, Query(ge=1, lt=2**31)]
) -> Response:
    with services.database.reading() as session:
        current, wrong = article_history(session, article)[0], read_versions(session, [(article, version)])
        replies = recalls.replies_relying_on(session, article, version)
    if not wrong:
        raise NotFound("The article has no such version.")
    values = {"wrong": wrong[0], "current": current, "replies": replies, "preface": recalls.PREFACE}
    return render_page(request, "replay/recall_form.html", **values)


@router.post("")
def start(
    afterwards: BackgroundTasks,
    services: Services,
    staff: Admin,
    version: Annotated[int, Form()],
    article: Field = "",
    preface: Field = "",
) -> Response:
    with services.database.transaction() as session:
        recall = recalls.start_recall(session, staff.actor, article, version, preface)
    afterwards.add_task(recalls.refresh_drafts, services.database, staff.actor, recall)
    services.hints.send("forks")
    return see(f"/recalls/{recall.id}")


@router.post("/rerun")
def rerun(services: Services, staff: Admin) -> Response:
    done = rerun_failed(services.database, staff.actor)
    services.hints.send("decisions")
    return see("/?view=failed", str(done))


@router.get("/{number}")
def recall_page(request: Request, services: Services, _: Admin, number: RowId) -> Response:
    with services.database.reading() as session:
        report = recalls.read_recall(session, number)
    return render_page(request, "replay/recall.html", report=report, outcomes=recalls.OUTCOMES)
