from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Query
from pydantic import AfterValidator, Field

from ticket_agent.replay import recalls
from ticket_agent.replay.models import Correction, Status
from ticket_agent.text.clean import storable
from ticket_agent.tickets.incoming import Cleaned
from ticket_agent.tickets.reruns import Rerun, rerun_failed
from web.api.auth import Admin
from web.api.schemas import ERRORS, Input, Number, Output
from web.services import AppServices, Services

router = APIRouter(prefix="/api/v1/recalls", tags=["recalls"], responses=ERRORS)
reruns = APIRouter(prefix="/api/v1/reruns", tags=["recalls"], responses=ERRORS)


class RecallIn(Input):
    article: Cleaned
    version: int = Field(ge=1, lt=2**31, description="The version that was wrong.")
    preface: str = Field(recalls.PREFACE, json_schema_extra={"maxLength": recalls.LONGEST_PREFACE})


class Relied(Output):
    ticket_id: UUID
    text: str


class Replies(Output):
    items: list[Relied]


class CorrectionOut(Output):
    id: UUID = Field(description="The fork that redrafts the reply.")
    ticket_id: UUID
    status: Status
    correction: Correction | None


class RecallOut(Output):
    id: int
    counts: dict[str, int]
    items: list[CorrectionOut]


@router.get("/replies")
def list_replies(
    services: Services,
    _: Admin,
    article: Annotated[str, AfterValidator(storable)],
    version: Annotated[int, Query(ge=1, lt=2**31)],
) -> Replies:
    """The replies that relied on this version, and that no recall has dealt with."""
    with services.database.reading() as session:
        found = recalls.replies_relying_on(session, article, version)
        return Replies.model_validate({"items": [item for item, _ in found]})


@router.post("", status_code=202)
def start_recall(services: Services, actor: Admin, wanted: RecallIn, afterwards: BackgroundTasks) -> RecallOut:
    """Redrafts those replies, and puts in review each one whose answer changes."""
    with services.database.transaction() as session:
        recall = recalls.start_recall(session, actor, wanted.article, wanted.version, wanted.preface)
    afterwards.add_task(recalls.refresh_drafts, services.database, actor, recall)
    services.hints.send("forks")
    return _read(services, recall.id)


@router.get("/{number}")
def get_recall(services: Services, _: Admin, number: Number) -> RecallOut:
    return _read(services, number)


@reruns.post("", status_code=202)
def rerun(services: Services, actor: Admin) -> Rerun:
    """After an outage: redrafts the tickets that failed, and sends again what was approved but did not arrive."""
    done = rerun_failed(services.database, actor)
    services.hints.send("decisions")
    return done


def _read(services: AppServices, recall_id: int) -> RecallOut:
    with services.database.reading() as session:
        report = recalls.read_recall(session, recall_id)
    return RecallOut.model_validate(
        {"id": recall_id, "counts": report.counts, "items": [fork for fork, _ in report.forks]}
    )
