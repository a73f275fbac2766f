"""The settings page for earned autonomy."""

import math
from typing import Any

from fastapi import APIRouter, Response

from ticket_agent.assistant.autonomy.betting import CONFIDENCE
from ticket_agent.assistant.autonomy.evidence import waiting_drafts
from ticket_agent.assistant.policy import Policies, in_force, load_policies, lock_installation
from ticket_agent.base.text.cleaning import storable
from ticket_agent.review.autonomy import set_autonomy
from web.base.forms import Posted, Repeated, Shown, WholeForm, carried
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/autonomy")


class _WouldHoldBack(Exception):
    """Rolls back a change that would send more replies to review, so that the admin can be warned first."""


def _fields(policies: Policies) -> dict[str, Any]:
    """Returns the form's values. A category whose policy is no longer "review" cannot be ticked, so it is left out."""
    reviewed = {name for name, category in policies.categories.items() if category.policy == "review"}
    autonomy = policies.autonomy
    return {"percent": autonomy.budget * 100, "categories": sorted(reviewed & set(autonomy.categories))}


@router.get("")
def autonomy_page(page: AdminPage) -> Response:
    policies = load_policies(page.session)
    fields = _fields(policies)
    return page.render(
        "assistant/autonomy.html",
        categories=policies.categories,
        fields=fields,
        in_force={name: in_force(policies, name) for name in fields["categories"]},
        waiting=waiting_drafts(page.session, policies.autonomy.setup, fields["categories"]),
        # No test can certify the budget with fewer drafts than this, even if all of them are right.
        fewest=math.ceil(math.log(1 - CONFIDENCE, 1 - policies.autonomy.budget)),
    )


@router.post("")
def save_autonomy(
    post: AdminPost,
    page: AdminPage,
    shown: Shown,
    form: WholeForm,
    percent: Posted[float],
    categories: Repeated[str],
    enabled: Posted[bool | None] = None,
    warned: Posted[bool] = False,
) -> Response:
    """Only the "Turn on" and "Turn off" buttons send `enabled`. "Save" leaves that setting as it is."""
    try:
        with post.transaction() as session:
            lock_installation(session)
            policies = load_policies(session)
            present = _fields(policies)
            if enabled:
                shown.refuse_if_changed(present, "Someone else changed the budget or the categories")
            sent = {"percent": percent, "categories": [*map(storable, categories)]}
            wanted = shown.merge(sent, present, labels={"percent": "error budget"})
            change = set_autonomy(
                session,
                post.actor,
                post.settings,
                budget=wanted["percent"] / 100,
                categories=wanted["categories"],
                enabled=policies.autonomy.enabled if enabled is None else enabled,
            )
            if change.warning and not warned:
                raise _WouldHoldBack
            return post.redirect(router.prefix, "Saved")
    except _WouldHoldBack:
        waiting = waiting_drafts(page.session, change.autonomy.setup, change.autonomy.categories)
        values = {"warning": change.warning, "waiting": waiting, "form": carried(form, router.prefix)}
        return page.render("assistant/autonomy_warning.html", **values)
