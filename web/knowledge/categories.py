"""The console's page for categories, their policies and the stop switch."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from ticket_agent.assistant.policy import (
    describe_category,
    in_force,
    load_policies,
    lock_installation,
    remove_category,
    set_auto_send_stopped,
    set_policy,
)
from ticket_agent.base.errors import Conflict
from ticket_agent.knowledge.triage.categories import list_categories, spelling_key
from ticket_agent.storage.audit import latest_change
from ticket_agent.storage.models.triage import Category, Policy, Priority
from web.base.forms import Field, Posted, Shown
from web.base.posts import AdminPost
from web.base.rendering import AdminPage

router = APIRouter(prefix="/settings/categories")


def _fields(category: Category) -> dict[str, Any]:
    return {
        # An imported description may have line breaks, which a browser drops from a field of one line.
        "description": " ".join(category.description.split()),
        "priority": category.priority,
        "policy": category.policy,
        "percent": category.threshold * 100,
    }


@router.get("")
def categories_page(page: AdminPage) -> Response:
    policies = load_policies(page.session)
    rows = [
        (category, examples, _fields(category), in_force(policies, category.name))
        for category, examples in list_categories(page.session)
    ]
    latest_stop = latest_change(page.session, "auto_send_stopped") if policies.stopped else 0
    return page.render("knowledge/categories.html", rows=rows, latest_stop=latest_stop)


@router.post("")
def save_category(
    post: AdminPost,
    shown: Shown,
    name: Field = "",
    description: Field = "",
    priority: Posted[Priority] = "normal",
    policy: Posted[Policy | None] = None,
    percent: Annotated[float, Form(ge=0, le=100)] = 90,
) -> Response:
    with post.transaction() as session:
        # The form that adds a category has no policy.
        if policy is None and spelling_key(name) in map(spelling_key, load_policies(session).categories):
            raise Conflict("There is a category of that name already.")
        category = session.get(Category, name, with_for_update=True)
        wanted = shown.merge(
            {"description": description, "priority": priority, "policy": policy or "review", "percent": percent},
            _fields(category) if category else None,
            labels={"percent": "confidence for auto-send"},
            # Merge these fields as one, so that nobody turns on auto-send at a threshold that they have not seen.
            together=[("policy", "percent")] if policy == "auto" else [],
        )
        if category is None or any(wanted[one] != _fields(category)[one] for one in ("description", "priority")):
            category = describe_category(session, post.actor, name, wanted["description"], wanted["priority"])
        if any(wanted[one] != _fields(category)[one] for one in ("policy", "percent")):
            set_policy(session, post.actor, category.name, wanted["policy"], wanted["percent"] / 100)
        return post.redirect(router.prefix, "Category saved")


@router.post("/remove")
def remove(post: AdminPost, shown: Shown, name: Field = "") -> Response:
    with post.transaction() as session:
        if category := session.get(Category, name, with_for_update=True):
            shown.refuse_if_changed(_fields(category), "Someone else changed this category")
        remove_category(session, post.actor, name)
        return post.redirect(router.prefix, "Category removed")


@router.post("/stop")
def stop_or_resume(post: AdminPost, shown: Shown, stopped: Posted[bool]) -> Response:
    with post.transaction() as session:
        lock_installation(session)
        if not stopped and shown.differs("stop", latest_change(session, "auto_send_stopped")):
            raise Conflict("Someone has stopped automatic sending again since this page was opened. Reload it first.")
        set_auto_send_stopped(session, post.actor, stopped)
        return post.redirect(router.prefix, f"Automatic sending is {'stopped' if stopped else 'allowed again'}")
