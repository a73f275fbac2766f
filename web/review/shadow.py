"""Turning shadow mode on, and going live."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.going_live import set_shadow, undecided
from ticket_agent.storage.installation import installation
from web.base.console_auth import Admin
from web.base.forms import RowId
from web.base.posts import Post
from web.base.rendering import render_page, see
from web.base.services import Services

router = APIRouter(prefix="/settings/channels/shadow")


@router.get("")
def going_live_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        if not installation(session).shadow:
            return see("/settings/channels")
        return render_page(request, "review/shadow.html", undecided=undecided(session))


@router.post("/on")
def turn_on(post: Post, staff: Admin) -> Response:
    with post.transaction() as session:
        set_shadow(session, staff.actor, True)
        return post.see("/settings/channels", "Shadow mode is on")


@router.post("/off")
def go_live(post: Post, staff: Admin, close_up_to: Annotated[RowId | None, Form()] = None) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        closed = set_shadow(session, staff.actor, False, close_up_to=close_up_to)
        return post.see("/", "Shadow mode is off" + f", and {counted(closed, 'ticket')} closed" * bool(closed))
