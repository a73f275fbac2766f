"""Turning shadow mode on, and going live."""

from fastapi import APIRouter, Response

from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.going_live import set_shadow, undecided
from ticket_agent.storage.installation import installation
from web.base.forms import Posted, RowId
from web.base.posts import AdminPost
from web.base.rendering import AdminPage, redirect

router = APIRouter(prefix="/settings/channels/shadow")


@router.get("")
def going_live_page(page: AdminPage) -> Response:
    if not installation(page.session).shadow:
        return redirect("/settings/channels")
    return page.render("review/shadow.html", undecided=undecided(page.session))


@router.post("/on")
def turn_on(post: AdminPost) -> Response:
    with post.transaction() as session:
        set_shadow(session, post.actor, True)
        return post.redirect("/settings/channels", "Shadow mode is on")


@router.post("/off")
def go_live(post: AdminPost, close_up_to: Posted[RowId | None] = None) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        closed = set_shadow(session, post.actor, False, close_up_to=close_up_to)
        return post.redirect("/", "Shadow mode is off" + f", and {counted(closed, 'ticket')} closed" * bool(closed))
