"""The console's pages for recalls and owed corrections, and its rerun of failed tickets."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Form, Query, Request, Response

from ticket_agent.knowledge.articles import article_states
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.replay import Fork
from ticket_agent.tickets.reruns import rerun_failed
from ticket_agent.workflow.replay.recalls import recalls
from ticket_agent.workflow.replay.recalls.affected import EXPOSURES, find_affected
from ticket_agent.workflow.replay.recalls.corrections import PREFACE, RETRACTION
from ticket_agent.workflow.replay.recalls.states import list_corrections, owed_corrections
from web.base.console_auth import Admin, Viewer
from web.base.forms import Field, QueryText, RowId, Shown
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services
from web.review.selection import Page

router = APIRouter()

PAGE_SIZE = 100
Tickets = Annotated[list[UUID], Form(default_factory=list)]


@router.get("/recalls/new")
def preview(
    request: Request, services: Services, _: Admin, article: QueryText, version: Annotated[int, Query(ge=1, lt=2**31)]
) -> Response:
    with services.database.reading() as session:
        scope = recalls.recallable(session, article, version)
        found, earlier = find_affected(session, scope), len(recalls.list_recalls(session, article))
    return render_page(
        request,
        "workflow/recall_form.html",
        scope=scope,
        earlier=earlier,
        # Replies that staff wrote or edited most need the admin's judgement, so they come first.
        misled=sorted((one for one in found if one.is_misled), key=lambda one: not one.reply.by_hand),
        others=sorted((one for one in found if not one.is_misled), key=lambda one: one.finding != "similar"),
        findings=EXPOSURES,
        preface=PREFACE if scope.current.status == "published" else RETRACTION,
    )


@router.post("/recalls")
def start(
    afterwards: BackgroundTasks,
    services: Services,
    post: Post,
    staff: Admin,
    shown: Shown,
    version: Annotated[int, Form(ge=1, lt=2**31)],
    leave_out: Tickets,
    include: Tickets,
    article: Field = "",
    preface: Field = "",
) -> Response:
    with post.transaction(then=Task.RUN_FORKS) as session:
        if current := article_states(session, [article]).get(article):
            shown.refuse_if_changed({"current": current.version}, "The article was changed again")
        recalls.lock_recalls(session, article)
        earlier = len(recalls.list_recalls(session, article))
        shown.refuse_if_changed({"earlier": earlier}, "Another recall of this article was started")
        recall = recalls.start_recall(
            session, staff.actor, article, version, preface, leave_out=leave_out, include=include
        )
        afterwards.add_task(recalls.refresh_drafts, services.database, staff.actor, recall)
        return post.see(f"/recalls/{recall.id}")


@router.post("/recalls/rerun")
def rerun(services: Services, post: Post, staff: Admin) -> Response:
    with post.slow_work():
        done = rerun_failed(services.database, staff.actor)
        services.tasks.send(Task.RUN_DECISIONS)
        return post.see("/?view=failed", str(done))


@router.get("/recalls/{number}")
def recall_page(request: Request, services: Services, _: Admin, number: RowId, page: Page = 0) -> Response:
    with services.database.reading() as session:
        report = recalls.read_recall(session, number)
        rows = list_corrections(session, Fork.recall_id == number, offset=page * PAGE_SIZE, limit=PAGE_SIZE + 1)
    values = {"rows": rows[:PAGE_SIZE], "more": len(rows) > PAGE_SIZE, "page": page}
    return render_page(request, "workflow/recall.html", report=report, **values)


@router.get("/corrections")
def owed_page(request: Request, services: Services, _: Viewer, page: Page = 0) -> Response:
    with services.database.reading() as session:
        rows = owed_corrections(session, offset=page * PAGE_SIZE, limit=PAGE_SIZE + 1)
    return render_page(
        request, "workflow/corrections.html", rows=rows[:PAGE_SIZE], more=len(rows) > PAGE_SIZE, page=page
    )
