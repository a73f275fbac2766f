"""The API for exporting or erasing a customer, the restore hold and shadow mode."""

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field, StrictBool

from ticket_agent.operations.privacy.customers import identify
from ticket_agent.operations.privacy.erasure import erase_customer
from ticket_agent.review.going_live import release_hold, set_shadow, undecided
from ticket_agent.storage.installation import installation
from ticket_agent.tickets.incoming import IDENTITIES
from web.base.api_auth import Admin, Viewer
from web.base.downloads import customer_zip
from web.base.schemas import ERRORS, Input, Output
from web.base.services import Services

router = APIRouter(prefix="/api/v1", tags=["data"], responses=ERRORS)


class CustomerIn(Input):
    """One of the two."""

    model_config = ConfigDict(json_schema_extra={"oneOf": IDENTITIES})

    email: str | None = None
    id: str | None = None


class Erased(Output):
    tickets: int
    namesakes: list[str] = Field(description="Other customers who give the same address. They were not erased.")


class ShadowIn(Input):
    on: StrictBool
    close_undecided: StrictBool = Field(False, description="When going live: close the tickets in review.")


class ShadowOut(Output):
    on: bool
    undecided: int = Field(description="Tickets in review. In shadow mode, staff may have answered them elsewhere.")


@router.post("/customers/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
def export(services: Services, actor: Admin, customer: CustomerIn) -> Response:
    """All that is stored about one customer, internal notes included."""
    return customer_zip(services, actor, identify(customer.email, customer.id))


@router.post("/customers/erase")
def erase(services: Services, actor: Admin, customer: CustomerIn) -> Erased:
    """Removes a customer's tickets, and all that was made from them."""
    erased = erase_customer(services.database, actor, identify(customer.email, customer.id))
    return Erased(tickets=len(erased.tickets), namesakes=erased.namesakes)


@router.post("/sending/release", status_code=204)
def release(services: Services, actor: Admin) -> None:
    """Lets sending go on after a restore."""
    with services.transaction() as session:
        release_hold(session, actor)


@router.put("/sending/shadow", status_code=204)
def shadow(services: Services, actor: Admin, wanted: ShadowIn) -> None:
    """In shadow mode, tickets are drafted and nothing is sent."""
    with services.transaction() as session:
        up_to = undecided(session).latest_message if wanted.close_undecided else None
        set_shadow(session, actor, wanted.on, close_up_to=up_to)


@router.get("/sending/shadow")
def read_shadow(services: Services, _: Viewer) -> ShadowOut:
    with services.database.reading() as session:
        return ShadowOut(on=installation(session).shadow, undecided=undecided(session).count)
