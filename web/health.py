from fastapi import APIRouter, HTTPException

from ticket_agent.runs.presence import worker_is_alive
from web.services import Services

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """200 while this process serves requests."""
    return {"status": "alive"}


@router.get("/readyz", responses={503: {"description": "The database is away, or no worker runs."}})
def ready(services: Services) -> dict[str, str]:
    """200 once tickets can be accepted and run."""
    with services.database.transaction() as session:
        if not worker_is_alive(session):
            raise HTTPException(503, "No worker is running.")
    return {"status": "ready"}
