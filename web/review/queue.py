"""The queue page, "Start reviewing", and the buttons for many tickets at once."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Form, Response

from ticket_agent.assistant.policy import load_policies
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.plurals import counted
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.queue import PAGE_SIZE, BulkAct, act_on_many, has_tickets, list_queue, reserve_next
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.models.tickets import Ticket
from web.base.console_auth import Reviewer
from web.base.forms import Posted, RowId
from web.base.posts import ReviewerPost
from web.base.rendering import ViewerPage, redirect
from web.base.services import Services
from web.review.selection import FromQueue, PageNumber

router = APIRouter()


@router.get("/")
def queue_page(page: ViewerPage, here: FromQueue, page_number: PageNumber = 0) -> Response:
    rows, more = list_queue(page.session, page.user, here.selection, page_number)
    menus = {"categories": load_policies(page.session).categories, "users": list_users(page.session)}
    is_new = not rows and not has_tickets(page.session)
    return page.render("review/queue.html", here=here, rows=rows, page=page_number, more=more, is_new=is_new, **menus)


@router.get("/review")
def serve_next(services: Services, staff: Reviewer, here: FromQueue, after: UUID | None = None) -> Response:
    with services.transaction() as session:
        passed_over = session.get(Ticket, after) if after else None
        ticket_id = reserve_next(session, staff.user, here.selection, passed_over)
    return redirect(here.url(f"/tickets/{ticket_id}", reviewing=1) if ticket_id else here.list_url)


@router.post("/bulk/{act}")
def bulk_action(
    post: ReviewerPost,
    here: FromQueue,
    act: BulkAct,
    picked: Annotated[list[str], Form(default_factory=list, max_length=PAGE_SIZE)],
    assign_to: Posted[RowId] = 0,
) -> Response:
    """Each ticket comes with the revision that the list showed, so a ticket that has changed is not closed."""
    if not picked:
        raise InvalidInput("Select some tickets first.")
    revisions = dict(map(_parse, picked))
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        done = act_on_many(session, post.actor, act, revisions, assign_to)
        verb = {"close": "closed", "spam": "marked as spam", "assign": "assigned"}[act]
        left = f" {len(revisions) - done} had changed, and stayed as they were." if done < len(revisions) else ""
        return post.redirect(here.list_url, f"{counted(done, 'ticket')} {verb}.{left}")


def _parse(picked: str) -> tuple[UUID, int]:
    ticket_id, _, revision = picked.partition(":")
    try:
        return UUID(ticket_id), int(revision)
    except ValueError:
        raise InvalidInput("That is not a ticket.") from None
