"""The settings page for the chat model's guidance."""

from fastapi import APIRouter, Response

from ticket_agent.assistant import policy
from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.storage.installation import installation
from web.base.forms import Field, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/guidance")


@router.get("")
def guidance_page(page: AdminPage) -> Response:
    guidance, model = installation(page.session).guidance, page.settings.model
    return page.render("assistant/guidance.html", guidance=guidance, longest=policy.LONGEST_GUIDANCE, model=model)


@router.post("")
def save_guidance(post: AdminPost, shown: Shown, guidance: Field = "") -> Response:
    with post.transaction() as session:
        present = policy.lock_installation(session).guidance
        # The page warns that new guidance pauses earned autonomy, but only if autonomy was on when the page loaded.
        if post.settings.model and load_autonomy(session).enabled:
            shown.refuse_if_changed({"earning": True}, "Earned autonomy, which new guidance pauses, was turned on")
        wanted = shown.merge({"guidance": guidance}, {"guidance": present})["guidance"]
        if wanted != present:
            policy.set_guidance(session, post.actor, wanted)
        return post.redirect(router.prefix, "Guidance saved")
