from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.desk import saved_replies
from web.console.auth import Admin, Field, RowId
from web.console.rendering import render_page, see
from web.services import Services

router = APIRouter(prefix="/settings/saved-replies")


@router.get("")
def saved_replies_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        replies = saved_replies.list_saved_replies(session)
    return render_page(request, "admin/saved_replies.html", replies=replies)


@router.post("")
def save_reply(
    services: Services, staff: Admin, id: Annotated[RowId, Form()] = 0, name: Field = "", text: Field = ""
) -> Response:
    with services.database.transaction() as session:
        saved_replies.save_reply(session, staff.actor, id, name, text)
    return see(router.prefix, "Reply saved")


@router.post("/{reply_id}/remove")
def remove_reply(services: Services, staff: Admin, reply_id: RowId) -> Response:
    with services.database.transaction() as session:
        saved_replies.remove_reply(session, staff.actor, reply_id)
    return see(router.prefix, "Reply removed")
