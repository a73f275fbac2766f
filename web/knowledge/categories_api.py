"""The API's routes for categories, their policies and the stop switch."""

from fastapi import APIRouter
from pydantic import Field

from ticket_agent.assistant import policy
from ticket_agent.assistant.policy import Handling, Pause, Policies, in_force, load_policies
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.models.triage import Policy, Priority
from web.base.api_auth import Admin, Viewer
from web.base.schemas import ERRORS, Input, Output
from web.base.services import Services

router = APIRouter(prefix="/api/v1", tags=["policies"], responses=ERRORS)


class CategoryOut(Output):
    name: str
    description: str
    priority: Priority
    policy: Policy
    threshold: float
    in_force: Handling = Field(description="How replies leave just now. `earned` is earned autonomy.")
    paused_by: Pause | None = Field(description="What holds back replies that would otherwise leave without review.")


class Categories(Output):
    items: list[CategoryOut]


class PolicyIn(Input):
    policy: Policy = Field(description="Review each reply, send above the threshold, or always ask a person.")
    threshold: float | None = Field(None, ge=0, le=1)


class AutoSend(Input):
    stopped: bool


def _describe(policies: Policies, name: str) -> CategoryOut:
    category, now = policies.categories[name], in_force(policies, name)
    return CategoryOut(
        name=name,
        description=category.description,
        priority=category.priority,
        policy=category.policy,
        threshold=category.threshold,
        in_force="review" if now.paused_by else now.handling,
        paused_by=now.paused_by,
    )


@router.get("/categories")
def list_categories(services: Services, _: Viewer) -> Categories:
    with services.database.reading() as session:
        policies = load_policies(session)
        return Categories(items=[_describe(policies, name) for name in policies.categories])


@router.put("/categories/{name:path}/policy")
def set_policy(services: Services, actor: Admin, name: str, change: PolicyIn) -> CategoryOut:
    with services.transaction() as session:
        category = policy.set_policy(session, actor, storable(name), change.policy, change.threshold)
        return _describe(load_policies(session, [category.name]), category.name)


@router.put("/auto-send")
def stop_or_resume(services: Services, actor: Admin, switch: AutoSend) -> AutoSend:
    """Stops all automatic sending, replies that wait in the outbox included, or allows it again."""
    with services.transaction() as session:
        policy.set_auto_send_stopped(session, actor, switch.stopped)
    return switch
