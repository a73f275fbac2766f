import math
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.assistant.autonomy.betting import CONFIDENCE
from ticket_agent.assistant.autonomy.evidence import waiting_drafts
from ticket_agent.assistant.policy import Policies, in_force, load_policies, lock_installation
from ticket_agent.base.text.cleaning import storable
from ticket_agent.review.autonomy import set_autonomy
from web.base.console_auth import Admin
from web.base.forms import Shown, WholeForm, carried
from web.base.posts import Post
from web.base.rendering import render_page
from web.base.services import Services

router = APIRouter(prefix="/settings/autonomy")


class _WouldHoldBack(Exception):
    """Rolls the change back, so that the admin can be asked first."""


def _fields(policies: Policies) -> dict[str, Any]:
    """A category that has since been given another policy cannot be ticked, so the form leaves it out."""
    reviewed = {name for name, category in policies.categories.items() if category.policy == "review"}
    return {
        "percent": policies.autonomy.budget * 100,
        "categories": sorted(reviewed & set(policies.autonomy.categories)),
    }


@router.get("")
def autonomy_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        policies = load_policies(session)
        fields = _fields(policies)
        waiting = waiting_drafts(session, policies.autonomy.setup, fields["categories"])
    return render_page(
        request,
        "assistant/autonomy.html",
        categories=policies.categories,
        fields=fields,
        in_force={name: in_force(policies, name) for name in fields["categories"]},
        waiting=waiting,
        # The shortest flawless run that a rate as high as the budget would give less than once in twenty times.
        fewest=math.ceil(math.log(1 - CONFIDENCE, 1 - policies.autonomy.budget)),
    )


@router.post("")
def save_autonomy(
    request: Request,
    services: Services,
    post: Post,
    staff: Admin,
    shown: Shown,
    form: WholeForm,
    percent: Annotated[float, Form()],
    categories: Annotated[list[str], Form(default_factory=list)],
    enabled: Annotated[bool | None, Form()] = None,
    warned: Annotated[bool, Form()] = False,
) -> Response:
    """Only the buttons that turn it on or off send `enabled`."""
    try:
        with post.transaction() as session:
            lock_installation(session)
            policies = load_policies(session)
            present = _fields(policies)
            if enabled:
                shown.refuse_if_changed(present, "Someone else changed the budget or the categories")
            sent = {"percent": percent, "categories": [*map(storable, categories)]}
            wanted = shown.merge(sent, present, labels={"percent": "error budget"})
            choice = set_autonomy(
                session,
                staff.actor,
                services.settings,
                budget=wanted["percent"] / 100,
                categories=wanted["categories"],
                enabled=policies.autonomy.enabled if enabled is None else enabled,
            )
            if choice.warning and not warned:
                raise _WouldHoldBack
            return post.see(router.prefix, "Saved")
    except _WouldHoldBack:
        with services.database.reading() as session:
            waiting = waiting_drafts(session, choice.autonomy.setup, choice.autonomy.categories)
        values = {"warning": choice.warning, "waiting": waiting, "form": carried(form, router.prefix)}
        return render_page(request, "assistant/autonomy_warning.html", **values)
