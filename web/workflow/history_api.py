"""The API for a ticket's history and its forks."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query
from pydantic import AliasPath, Field

from ticket_agent.channels.openapi import Accepted
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.replay import ArticlesAsOf, ReplayStatus
from ticket_agent.tickets.queries import find_ticket
from ticket_agent.workflow.replay.forks import forks
from ticket_agent.workflow.replay.forks.forks import Edits
from ticket_agent.workflow.replay.history import read_history
from ticket_agent.workflow.replay.timeline import timeline
from web.base.api_auth import Reviewer, Viewer
from web.base.schemas import ERRORS, Input, InWords, Output, TicketId
from web.base.services import Services
from web.tickets.schemas import DraftOut, Recorded

router = APIRouter(prefix="/api/v1/tickets/{ticket_id}", tags=["history"], responses=ERRORS)


class CheckpointOut(Output):
    id: str
    created_at: datetime
    next: list[str]
    values: dict[str, Any]


class Checkpoints(Output):
    items: list[CheckpointOut]


class StepOut(Output):
    checkpoint: str = Field(validation_alias=AliasPath("checkpoint", "id"))
    created_at: datetime = Field(validation_alias=AliasPath("checkpoint", "created_at"))
    actor: str
    summary: str
    seconds: float | None
    tokens: int
    saw: dict[str, str]
    changes: dict[str, tuple[str, str]] = Field(description="By field, the value before and after.")


class Timeline(Output):
    items: list[StepOut]


class ForkIn(Input):
    checkpoint: str
    values: Edits = Field(Edits(), description="Empty for a plain replay.")
    articles: ArticlesAsOf = Field("today", description="Today's articles, or those of the checkpoint's time.")


class ForkOut(Output):
    id: UUID
    status: ReplayStatus
    category: str | None
    draft: DraftOut | None
    review_reason: InWords
    last_error: str | None
    checkpoint_id: str
    edits: dict[str, Any]
    adopted: bool


class Forks(Output):
    items: list[ForkOut]


@router.get("/checkpoints")
def list_checkpoints(services: Services, _: Viewer, ticket: TicketId) -> Checkpoints:
    """Every step that the ticket took through the graph, oldest first."""
    with services.database.reading() as session:
        return Checkpoints.model_validate({"items": read_history(session, find_ticket(session, ticket).id)})


@router.get("/timeline")
def get_timeline(services: Services, _: Viewer, ticket: TicketId) -> Timeline:
    """The steps that the ticket took, in plain words."""
    with services.database.reading() as session:
        return Timeline.model_validate({"items": timeline(read_history(session, find_ticket(session, ticket).id))})


@router.post("/forks", status_code=202)
def start_fork(services: Services, actor: Reviewer, ticket: TicketId, wanted: ForkIn) -> Accepted:
    """Runs again from a checkpoint, on a thread of its own. A fork sends nothing."""
    with services.transaction(then=Task.RUN_FORKS) as session:
        fork = forks.start_fork(session, actor, ticket, wanted.checkpoint, wanted.values, wanted.articles)
    return Accepted(id=fork.id)


@router.get("/forks")
def list_forks(services: Services, _: Viewer, ticket: TicketId) -> Forks:
    with services.database.reading() as session:
        return Forks.model_validate({"items": forks.list_forks(session, find_ticket(session, ticket).id)})


@router.get("/forks/{fork_id}")
def get_fork(services: Services, _: Viewer, ticket: TicketId, fork_id: UUID) -> ForkOut:
    with services.database.reading() as session:
        return ForkOut.model_validate(forks.find_fork(session, ticket, fork_id))


@router.post("/forks/{fork_id}/adopt", status_code=202)
def adopt_fork(
    services: Services,
    actor: Reviewer,
    ticket: TicketId,
    fork_id: UUID,
    revision: Annotated[int | None, Query(description="Lets a correction replace the draft of this revision.")] = None,
) -> Recorded:
    """Puts the fork's draft in review. Refused if the ticket has moved on since the fork was made.

    A recall's correction can be adopted at any later time, and is first drafted again if its articles have changed.
    """
    with services.transaction(then=Task.RUN_DECISIONS) as session:
        return Recorded.model_validate(forks.adopt(session, actor, ticket, fork_id, revision))


@router.post("/forks/{fork_id}/dismiss", status_code=202)
def dismiss_correction(services: Services, actor: Reviewer, ticket: TicketId, fork_id: UUID) -> Recorded:
    """Says that the customer is not to get this correction of a recall. If it is in review, it leaves review."""
    with services.transaction(then=Task.RUN_DECISIONS) as session:
        return Recorded.model_validate(forks.dismiss(session, actor, ticket, fork_id))
