"""The queue page, "Start reviewing", and the buttons for many tickets at once."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.queue import PAGE_SIZE, BulkAct, act_on_many, has_tickets, list_queue, reserve_next
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.models.tickets import Ticket
from web.base.console_auth import Reviewer, Viewer
from web.base.forms import RowId
from web.base.posts import Post
from web.base.rendering import render_page, see
from web.base.services import Services
from web.review.selection import Here, Page

router = APIRouter()


@router.get("/")
def queue_page(request: Request, services: Services, staff: Viewer, here: Here, page: Page = 0) -> Response:
    with services.database.reading() as session:
        rows, more = list_queue(session, staff.user, here.selection, page)
        menus = {"categories": load_policies(session).categories, "users": list_users(session)}
        is_new = not rows and not has_tickets(session)
    return render_page(request, "review/queue.html", here=here, rows=rows, page=page, more=more, is_new=is_new, **menus)


@router.get("/review")
def serve_next(
    request: Request, services: Services, staff: Reviewer, here: Here, after: UUID | None = None
) -> Response:
    with services.database.transaction() as session:
        passed_over = session.get(Ticket, after) if after else None
        ticket_id = reserve_next(session, staff.user, here.selection, passed_over)
    return see(here.url(f"/tickets/{ticket_id}", reviewing=1) if ticket_id else here.list_url)


@router.post("/bulk/{act}")
def bulk_action(
    post: Post,
    staff: Reviewer,
    here: Here,
    act: BulkAct,
    picked: Annotated[list[str], Form(default_factory=list, max_length=PAGE_SIZE)],
    assign_to: Annotated[RowId, Form()] = 0,
) -> Response:
    """Each ticket comes with the revision that the list showed, so a ticket that has changed is not closed."""
    if not picked:
        raise InvalidInput("Select some tickets first.")
    revisions = dict(map(_parse, picked))
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        done = act_on_many(session, staff.actor, act, revisions, assign_to)
        verb = {"close": "closed", "spam": "marked as spam", "assign": "assigned"}[act]
        left = f" {len(revisions) - done} had changed, and stayed as they were." if done < len(revisions) else ""
        return post.see(here.list_url, f"{counted(done, 'ticket')} {verb}.{left}")


def _parse(picked: str) -> tuple[UUID, int]:
    ticket_id, _, revision = picked.partition(":")
    try:
        return UUID(ticket_id), int(revision)
    except ValueError:
        raise InvalidInput("That is not a ticket.") from None
