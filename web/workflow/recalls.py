"""The console's pages for recalls and owed corrections, and its rerun of failed tickets."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Form, Query, Response

from ticket_agent.knowledge.articles import article_states
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.replay import Fork
from ticket_agent.tickets.reruns import rerun_failed
from ticket_agent.workflow.replay.recalls import recalls
from ticket_agent.workflow.replay.recalls.affected import EXPOSURES, find_affected
from ticket_agent.workflow.replay.recalls.corrections import PREFACE, RETRACTION
from ticket_agent.workflow.replay.recalls.states import list_corrections, owed_corrections
from web.base.forms import Field, QueryText, Repeated, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage, ViewerPage
from web.review.selection import PageNumber

router = APIRouter()

PAGE_SIZE = 100


@router.get("/recalls/new")
def preview(page: AdminPage, article: QueryText, version: Annotated[int, Query(ge=1, lt=2**31)]) -> Response:
    with page.session as session:
        scope = recalls.recallable(session, article, version)
        found, earlier = find_affected(session, scope), len(recalls.list_recalls(session, article))
    return page.render(
        "workflow/recall_form.html",
        scope=scope,
        earlier=earlier,
        # Replies that staff wrote or edited most need the admin's judgement, so they come first.
        misled=sorted((one for one in found if one.is_misled), key=lambda one: not one.reply.by_hand),
        others=sorted((one for one in found if not one.is_misled), key=lambda one: one.exposure != "similar"),
        findings=EXPOSURES,
        preface=PREFACE if scope.current.status == "published" else RETRACTION,
    )


@router.post("/recalls")
def start(
    post: AdminPost,
    afterwards: BackgroundTasks,
    shown: Shown,
    version: Annotated[int, Form(ge=1, lt=2**31)],
    leave_out: Repeated[UUID],
    include: Repeated[UUID],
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
            session, post.actor, article, version, preface, leave_out=leave_out, include=include
        )
        afterwards.add_task(recalls.refresh_drafts, post.database, post.actor, recall)
        return post.redirect(f"/recalls/{recall.id}")


@router.post("/recalls/rerun")
def rerun(post: AdminPost) -> Response:
    with post.slow_work():
        done = rerun_failed(post.database, post.actor)
        post.services.tasks.send(Task.RUN_DECISIONS)
        return post.redirect("/?view=failed", str(done))


@router.get("/recalls/{number}")
def recall_page(page: AdminPage, number: RowId, page_number: PageNumber = 0) -> Response:
    report = recalls.read_recall(page.session, number)
    rows = list_corrections(page.session, Fork.recall_id == number, offset=page_number * PAGE_SIZE, limit=PAGE_SIZE + 1)
    values = {"rows": rows[:PAGE_SIZE], "more": len(rows) > PAGE_SIZE, "page": page_number}
    return page.render("workflow/recall.html", report=report, **values)


@router.get("/corrections")
def owed_page(page: ViewerPage, page_number: PageNumber = 0) -> Response:
    rows = owed_corrections(page.session, offset=page_number * PAGE_SIZE, limit=PAGE_SIZE + 1)
    return page.render("workflow/corrections.html", rows=rows[:PAGE_SIZE], more=len(rows) > PAGE_SIZE, page=page_number)
