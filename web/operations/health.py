"""The routes for liveness, readiness and metrics."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import PlainTextResponse

from ticket_agent.operations.dispatch.presence import queues_without_worker
from ticket_agent.operations.health.metrics import read_metrics
from ticket_agent.operations.health.problems import DISK_FULL
from web.base.api_auth import Viewer
from web.base.schemas import ERRORS
from web.base.services import Services

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """200 while this process serves requests."""
    return {"status": "alive"}


@router.get("/readyz", responses={503: {"description": "The database is away, its disk is full, or no worker runs."}})
def ready(services: Services) -> dict[str, str]:
    """200 once tickets can be accepted and run."""
    if services.monitor.disk.is_full():
        raise HTTPException(503, DISK_FULL)
    with services.transaction() as session:
        if "tickets" in queues_without_worker(session):
            raise HTTPException(503, "No worker is running for tickets.")
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, responses=ERRORS)
def metrics(services: Services, _: Viewer) -> PlainTextResponse:
    """For Prometheus."""
    with services.database.reading() as session:
        return PlainTextResponse(read_metrics(session, services.settings), media_type="text/plain; version=0.0.4")
