import math
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ticket_agent.autonomy.betting import CONFIDENCE
from ticket_agent.autonomy.certifying import set_trust
from ticket_agent.policy import load_policies
from ticket_agent.text.clean import storable
from web.console.auth import Admin
from web.console.rendering import render_page, see
from web.services import Services

router = APIRouter(prefix="/settings/autonomy")


@router.get("")
def autonomy_page(request: Request, services: Services, _: Admin) -> Response:
    with services.database.reading() as session:
        policies = load_policies(session)
    # The shortest flawless run that a rate as high as the budget would give less than once in twenty times.
    fewest = math.ceil(math.log(1 - CONFIDENCE, 1 - policies.trust.budget))
    return render_page(request, "admin/autonomy.html", categories=policies.categories, fewest=fewest)


@router.post("")
def save_trust(
    services: Services,
    staff: Admin,
    percent: Annotated[float, Form()],
    categories: Annotated[list[str], Form(default_factory=list)],
    enabled: Annotated[bool, Form()] = False,
) -> Response:
    with services.database.transaction() as session:
        set_trust(session, staff.actor, budget=percent / 100, categories=[*map(storable, categories)], enabled=enabled)
    return see(router.prefix, "Saved")
