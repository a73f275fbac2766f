from fastapi import APIRouter
from pydantic import Field

from ticket_agent.autonomy.certifying import set_trust
from ticket_agent.autonomy.ledger import LEAST_BUDGET, MOST_BUDGET
from ticket_agent.autonomy.trust import Trust, load_trust
from ticket_agent.tickets.incoming import Cleaned
from web.api.auth import Admin, Viewer
from web.api.schemas import ERRORS, Input
from web.services import Services

router = APIRouter(prefix="/api/v1/autonomy", tags=["policies"], responses=ERRORS)


class TrustIn(Input):
    budget: float = Field(
        description="The share of automatic replies that may be wrong, such as 0.05.",
        json_schema_extra={"minimum": LEAST_BUDGET, "maximum": MOST_BUDGET},
    )
    categories: list[Cleaned]
    enabled: bool


@router.get("")
def get_trust(services: Services, _: Viewer) -> Trust:
    with services.database.reading() as session:
        return load_trust(session)


@router.put("")
def change_trust(services: Services, actor: Admin, wanted: TrustIn) -> Trust:
    """Nothing is sent until the evidence supports it, even when enabled.

    With another budget or other categories, `certificate` is null for a few seconds.
    """
    with services.database.transaction() as session:
        return set_trust(session, actor, **wanted.model_dump())
