"""The settings page for incident notices."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.assistant import policy
from ticket_agent.base.text.cleaning import storable
from web.base.console_auth import Admin
from web.base.forms import Field, RowId
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/incidents")


@router.get("")
def incidents_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        categories = policy.load_policies(session).categories
    return render_page(request, "assistant/incidents.html", categories=categories)


@router.post("")
def post_incident(
    post: Post,
    staff: Admin,
    categories: Annotated[list[str], Form(default_factory=list)],
    hours: Annotated[float, Form()],
    text: Field = "",
) -> Response:
    with post.transaction() as session:
        policy.post_incident(session, staff.actor, text, [storable(name) for name in categories], hours)
        return post.see(router.prefix, "Notice posted")


@router.post("/{incident_id}/end")
def end_incident(post: Post, staff: Admin, incident_id: RowId) -> Response:
    with post.transaction() as session:
        policy.end_incident(session, staff.actor, incident_id)
        return post.see(router.prefix, "Notice ended")
