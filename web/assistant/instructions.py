"""The settings pages on which an admin instructs the assistant: guidance, incident notices and rules."""

from fastapi import APIRouter, Response

from ticket_agent.assistant import policy, rules
from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.plurals import counted
from ticket_agent.storage.accounts.users import list_users
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.rules import RuleAction, RuleField
from web.base.forms import Field, Posted, Repeated, RowId, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings")


@router.get("/guidance")
def guidance_page(page: AdminPage) -> Response:
    guidance, model = installation(page.session).guidance, page.settings.model
    return page.render("assistant/guidance.html", guidance=guidance, longest=policy.LONGEST_GUIDANCE, model=model)


@router.post("/guidance")
def save_guidance(post: AdminPost, shown: Shown, guidance: Field = "") -> Response:
    with post.transaction() as session:
        present = policy.lock_installation(session).guidance
        # The page warns that new guidance pauses earned autonomy, but only if autonomy was on when the page loaded.
        if post.settings.model and load_autonomy(session).enabled:
            shown.refuse_if_changed({"earning": True}, "Earned autonomy, which new guidance pauses, was turned on")
        wanted = shown.merge({"guidance": guidance}, {"guidance": present})["guidance"]
        if wanted != present:
            policy.set_guidance(session, post.actor, wanted)
        return post.redirect("/settings/guidance", "Guidance saved")


@router.get("/incidents")
def incidents_page(page: AdminPage) -> Response:
    return page.render("assistant/incidents.html", categories=policy.load_policies(page.session).categories)


@router.post("/incidents")
def post_incident(post: AdminPost, categories: Repeated[str], hours: Posted[float], text: Field = "") -> Response:
    with post.transaction() as session:
        policy.post_incident(session, post.actor, text, [storable(name) for name in categories], hours)
        return post.redirect("/settings/incidents", "Notice posted")


@router.post("/incidents/{incident_id}/end")
def end_incident(post: AdminPost, incident_id: RowId) -> Response:
    with post.transaction() as session:
        policy.end_incident(session, post.actor, incident_id)
        return post.redirect("/settings/incidents", "Notice ended")


@router.get("/rules")
def rules_page(page: AdminPage) -> Response:
    return page.render("assistant/rules.html", rules=rules.list_rules(page.session), users=list_users(page.session))


@router.post("/rules")
def add_rule(
    post: AdminPost,
    field: Posted[RuleField],
    action: Posted[RuleAction],
    pattern: Field = "",
    assignee: Posted[RowId] = 0,
) -> Response:
    with post.transaction() as session:
        added = rules.add_rule(session, post.actor, field, pattern, action, assignee)
        toast = f"{counted(len(added), 'rule')} added" if added else "That rule exists already"
        return post.redirect("/settings/rules", toast)


@router.post("/rules/{rule_id}/remove")
def remove_rule(post: AdminPost, rule_id: RowId) -> Response:
    with post.transaction() as session:
        rules.remove_rule(session, post.actor, rule_id)
        return post.redirect("/settings/rules", "Rule removed")
