"""The API routes for earned autonomy."""

from dataclasses import replace
from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.calibration import LEAST_BUDGET, MOST_BUDGET
from ticket_agent.assistant.autonomy.certificate import Autonomy, load_autonomy
from ticket_agent.assistant.autonomy.evidence import waiting_drafts
from ticket_agent.assistant.policy import Pause, in_force, load_policies
from ticket_agent.review.autonomy import AutonomyChange, preview_autonomy, set_autonomy
from ticket_agent.tickets.incoming import CleanText
from web.base.api_auth import Admin, Viewer
from web.base.schemas import ERRORS, Input
from web.base.services import Services

router = APIRouter(prefix="/api/v1/autonomy", tags=["policies"], responses=ERRORS)


class AutonomyIn(Input):
    budget: float = Field(
        description="The share of automatic replies that may be wrong, such as 0.05.",
        json_schema_extra={"minimum": LEAST_BUDGET, "maximum": MOST_BUDGET},
    )
    categories: list[CleanText]
    enabled: bool


class AutonomyOut(Autonomy):
    sending: list[str] = Field(description="The categories whose best replies leave without review just now.")
    paused_by: dict[str, Pause] = Field(description="By category, what holds back replies that have earned it.")
    waiting: dict[str, int] = Field(description="By category, the drafts that count as wrong until they are decided.")
    warning: str | None = Field(description="After a PUT that holds back replies which were being sent: how, and why.")

    @classmethod
    def read(cls, session: Session, change: AutonomyChange) -> Self:
        autonomy = change.autonomy
        policies = replace(load_policies(session, autonomy.categories), autonomy=autonomy)
        earned = {name: now for name in policies.categories if (now := in_force(policies, name)).handling == "earned"}
        return cls(
            **dict(autonomy),
            sending=[name for name, now in earned.items() if now.is_sending],
            paused_by={name: now.paused_by for name, now in earned.items() if now.paused_by},
            waiting=waiting_drafts(session, autonomy.setup, autonomy.categories),
            warning=change.warning,
        )


@router.get("")
def get_autonomy(services: Services, _: Viewer) -> AutonomyOut:
    with services.database.reading() as session:
        return AutonomyOut.read(session, AutonomyChange(load_autonomy(session), None))


@router.put("")
def change_autonomy(
    services: Services,
    actor: Admin,
    wanted: AutonomyIn,
    preview: Annotated[bool, Query(description="Give the answer, and change nothing.")] = False,
) -> AutonomyOut:
    """Nothing is sent until the evidence supports it, even when enabled."""
    with services.transaction() as session:
        if preview:
            return AutonomyOut.read(session, preview_autonomy(session, **wanted.model_dump()))
        return AutonomyOut.read(session, set_autonomy(session, actor, services.settings, **wanted.model_dump()))
