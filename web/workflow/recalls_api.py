"""The API for recalls, owed corrections and reruns."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Query
from pydantic import AfterValidator, AliasChoices, AliasPath, Field

from ticket_agent.base.text.cleaning import storable
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.replay import Fork, ReplayStatus
from ticket_agent.tickets.incoming import CleanText
from ticket_agent.tickets.reruns import Rerun, rerun_failed
from ticket_agent.workflow.replay.recalls import recalls
from ticket_agent.workflow.replay.recalls.affected import Exposure, find_affected, scope_of
from ticket_agent.workflow.replay.recalls.corrections import PREFACE
from ticket_agent.workflow.replay.recalls.states import Correction, CorrectionState, list_corrections, owed_corrections
from web.base.api_auth import Admin, Viewer
from web.base.schemas import ERRORS, Input, Number, Output
from web.base.services import AppServices, Services

router = APIRouter(prefix="/api/v1", tags=["recalls"], responses=ERRORS)


class RecallIn(Input):
    article: CleanText
    version: int = Field(ge=1, lt=2**31, description="The version that was wrong.")
    preface: str = Field(PREFACE, json_schema_extra={"maxLength": recalls.LONGEST_PREFACE})
    leave_out: list[UUID] = Field([], description="Tickets among the replies' `items` that are to get no correction.")
    include: list[UUID] = Field([], description="Tickets among the replies' `others` that are to get one.")


class AffectedOut(Output):
    ticket_id: UUID
    text: str = Field(validation_alias=AliasPath("reply", "text"))
    sent_at: datetime = Field(validation_alias=AliasPath("reply", "created_at"))
    finding: Exposure = Field(validation_alias=AliasChoices("exposure", "finding"))
    excerpt: str = Field(description="The sentence that the finding rests on, if there is one.")


class Replies(Output):
    versions: list[int] = Field(description="Every version that holds the mistake.")
    items: list[AffectedOut] = Field(description="One for each ticket that a recall would correct.")
    others: list[AffectedOut] = Field(description="Related replies that a recall would not correct.")


class CorrectionOut(Output):
    id: UUID = Field(description="The fork that redrafts the reply.")
    ticket_id: UUID
    recall_id: int
    status: ReplayStatus
    correction: CorrectionState | None = Field(description="Null while it is being drafted, and if that failed.")

    @classmethod
    def of(cls, one: Correction) -> Self:
        status: ReplayStatus = "running" if one.state == "running" else "failed" if one.state == "failed" else "done"
        correction = one.state if status == "done" else None
        return cls(id=one.id, ticket_id=one.ticket_id, recall_id=one.recall_id, status=status, correction=correction)


class Corrections(Output):
    items: list[CorrectionOut]


class RecallOut(Output):
    id: int
    counts: dict[str, int]
    items: list[CorrectionOut]


@router.get("/recalls/replies")
def list_replies(
    services: Services,
    _: Admin,
    article: Annotated[str, AfterValidator(storable)],
    version: Annotated[int, Query(ge=1, lt=2**31)],
) -> Replies:
    """The replies that passed on this version's mistake, and that no recall has dealt with."""
    with services.database.reading() as session:
        scope = scope_of(session, article, version)
        found = find_affected(session, scope)
    return Replies(
        versions=scope.numbers,
        items=[AffectedOut.model_validate(affected) for affected in found if affected.is_misled],
        others=[AffectedOut.model_validate(affected) for affected in found if not affected.is_misled],
    )


@router.post("/recalls", status_code=202)
def start_recall(services: Services, actor: Admin, wanted: RecallIn, afterwards: BackgroundTasks) -> RecallOut:
    """Drafts a correction for each reply that passed on the mistake, and puts it in review."""
    with services.transaction(then=Task.RUN_FORKS) as session:
        recall = recalls.start_recall(session, actor, **dict(wanted))
    afterwards.add_task(recalls.refresh_drafts, services.database, actor, recall)
    return _read(services, recall.id)


@router.get("/recalls/{number}")
def get_recall(services: Services, _: Admin, number: Number) -> RecallOut:
    return _read(services, number)


@router.get("/corrections")
def list_owed(services: Services, _: Viewer) -> Corrections:
    """Of all recalls, the corrections that are neither in review, sent nor dismissed."""
    with services.database.reading() as session:
        return Corrections(items=[*map(CorrectionOut.of, owed_corrections(session))])


@router.post("/reruns", status_code=202)
def rerun(services: Services, actor: Admin) -> Rerun:
    """After an outage: redrafts the tickets that failed, and sends again what was approved but did not arrive."""
    done = rerun_failed(services.database, actor)
    services.tasks.send(Task.RUN_DECISIONS)
    return done


def _read(services: AppServices, recall_id: int) -> RecallOut:
    with services.database.reading() as session:
        recalls.find_recall(session, recall_id)
        found = list_corrections(session, Fork.recall_id == recall_id)
    return RecallOut(id=recall_id, counts=Counter(one.state for one in found), items=[*map(CorrectionOut.of, found)])
