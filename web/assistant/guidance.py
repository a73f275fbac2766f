"""The settings page for the chat model's guidance."""

from fastapi import APIRouter, Request, Response

from ticket_agent.assistant import policy
from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.storage.installation import installation
from web.base.console_auth import Admin
from web.base.forms import Field, Shown
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/guidance")


@router.get("")
def guidance_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        guidance = installation(session).guidance
    values = {"guidance": guidance, "longest": policy.LONGEST_GUIDANCE, "model": services.settings.model}
    return render_page(request, "assistant/guidance.html", **values)


@router.post("")
def save_guidance(services: Services, post: Post, staff: Admin, shown: Shown, guidance: Field = "") -> Response:
    with post.transaction() as session:
        present = policy.lock_installation(session).guidance
        # The page warns that new guidance pauses earned autonomy, but only if autonomy was on when the page loaded.
        if services.settings.model and load_autonomy(session).enabled:
            shown.refuse_if_changed({"earning": True}, "Earned autonomy, which new guidance pauses, was turned on")
        wanted = shown.merge({"guidance": guidance}, {"guidance": present})["guidance"]
        if wanted != present:
            policy.set_guidance(session, staff.actor, wanted)
        return post.see(router.prefix, "Guidance saved")
