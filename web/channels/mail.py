"""The console's routes for tickets that came by mail: originals, photos and recipients."""

import re

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import select

from ticket_agent.base.errors import NotFound
from ticket_agent.base.mail.parsing import original_text
from ticket_agent.base.mail.thumbnails import thumbnail
from ticket_agent.channels.email.recipients import set_recipients
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.channels import StoredMail
from ticket_agent.tickets.attachments import read_attachment
from web.base.console_auth import Viewer
from web.base.downloads import saved_as
from web.base.forms import Field, Revision, RowId
from web.base.posts import ReviewerPost
from web.base.schemas import TicketId
from web.base.services import Services
from web.review.selection import FromQueue

router = APIRouter(prefix="/tickets/{ticket_id}")


@router.get("/messages/{message_id}/original")
def original(services: Services, _: Viewer, ticket: TicketId, message_id: RowId, source: bool = False) -> Response:
    """Gives the mail as text with its headers and quotations, or as the bytes that arrived. Never renders HTML."""
    with services.database.reading() as session:
        raw = session.scalar(select(StoredMail.raw).filter_by(ticket_id=ticket, message_id=message_id))
    if raw is None:
        raise NotFound("This message is no mail.")
    return saved_as(f"mail-{message_id}.eml", raw) if source else PlainTextResponse(original_text(raw))


@router.get("/files/{file_id}/thumbnail")
def photo(services: Services, _: Viewer, ticket: TicketId, file_id: RowId) -> Response:
    with services.database.reading() as session:
        file = read_attachment(session, ticket, file_id)
    if (small := thumbnail(file.content)) is None:
        raise NotFound("This file is no photo.")
    return Response(small, media_type="image/jpeg")


@router.post("/recipients")
def change_recipients(
    post: ReviewerPost, ticket: TicketId, here: FromQueue, revision: Revision, requester: Field = "", cc: Field = ""
) -> Response:
    with post.transaction(then=Task.RUN_DECISIONS) as session:
        copies = list(filter(None, re.split(r"[\s,;]+", cc)))
        set_recipients(session, post.actor, ticket, revision=revision, requester=requester, cc=copies)
        return post.redirect(here.ticket_url(ticket))
