"""The settings page for incident notices."""

from fastapi import APIRouter, Response

from ticket_agent.assistant import policy
from ticket_agent.base.text.cleaning import storable
from web.base.forms import Field, Posted, Repeated, RowId
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/incidents")


@router.get("")
def incidents_page(page: AdminPage) -> Response:
    return page.render("assistant/incidents.html", categories=policy.load_policies(page.session).categories)


@router.post("")
def post_incident(post: AdminPost, categories: Repeated[str], hours: Posted[float], text: Field = "") -> Response:
    with post.transaction() as session:
        policy.post_incident(session, post.actor, text, [storable(name) for name in categories], hours)
        return post.redirect(router.prefix, "Notice posted")


@router.post("/{incident_id}/end")
def end_incident(post: AdminPost, incident_id: RowId) -> Response:
    with post.transaction() as session:
        policy.end_incident(session, post.actor, incident_id)
        return post.redirect(router.prefix, "Notice ended")
