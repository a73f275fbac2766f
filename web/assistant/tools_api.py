"""The API routes for look-ups, actions and memory."""

from datetime import datetime
from typing import Any
from uuid import UUID

from fastapi import APIRouter
from pydantic import Field, StrictBool, StrictInt

from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.review.draft_sources import forget_past_message
from ticket_agent.tickets.actions import approval
from ticket_agent.tickets.actions.history import ActionOutcome, past_actions
from ticket_agent.tickets.queries import find_ticket
from web.base.api_auth import Admin, Reviewer, Viewer
from web.base.schemas import ERRORS, Input, Number, Output, TicketId
from web.base.services import Services
from web.tickets.schemas import ActionIn, CallIn, CallOut, LookupOut, Recorded

router = APIRouter(prefix="/api/v1", tags=["tools"], responses=ERRORS)


class ToolOut(Output):
    name: str
    description: str
    arguments: dict[str, Any] = Field(description="A JSON schema.")


class ToolsOut(Output):
    lookups: list[ToolOut]
    actions: list[ToolOut]


class RunIn(ActionIn):
    revision: StrictInt


class PastActionOut(Output):
    id: int
    ticket_id: UUID
    call: CallOut
    outcome: ActionOutcome
    detail: str
    actor: str
    idempotency_key: UUID
    created_at: datetime


class ActionHistory(Output):
    items: list[PastActionOut]


class OutcomeIn(Input):
    happened: StrictBool


@router.get("/tools")
def list_tools(services: Services, _: Viewer) -> ToolsOut:
    tools = services.tools
    return ToolsOut.model_validate({"lookups": [*tools.lookups.values()], "actions": [*tools.actions.values()]})


@router.post("/tickets/{ticket_id}/lookups")
def look_up(services: Services, actor: Reviewer, ticket: TicketId, call: CallIn) -> LookupOut:
    """Runs a look-up for this ticket's customer, and waits for it."""
    tool = services.tools.lookup(call.tool)
    return LookupOut.model_validate(approval.run_lookup(services.database, actor, ticket, tool, call.arguments))


@router.post("/tickets/{ticket_id}/actions", status_code=202)
def run_action(services: Services, actor: Reviewer, ticket: TicketId, run: RunIn) -> Recorded:
    """Runs an action with no reply. The action history shows its outcome."""
    with services.transaction(then=Task.DELIVER) as session:
        acted = approval.run_action(session, actor, ticket, revision=run.revision, wanted=run.among(services.tools))
    return Recorded.model_validate(acted)


@router.get("/tickets/{ticket_id}/actions")
def read_action_history(services: Services, _: Viewer, ticket: TicketId) -> ActionHistory:
    """Lists the actions that were, or may have been, carried out on any of this customer's tickets, newest first."""
    with services.database.reading() as session:
        return ActionHistory.model_validate({"items": past_actions(session, find_ticket(session, ticket).customer_key)})


@router.post("/actions/{action_id}/outcome", status_code=204)
def settle(services: Services, actor: Admin, action_id: Number, outcome: OutcomeIn) -> None:
    """Records what an action with an unknown outcome really did."""
    with services.transaction() as session:
        approval.settle_unknown(session, actor, action_id, happened=outcome.happened)


@router.delete("/tickets/{ticket_id}/memories/{message_id}", status_code=204)
def forget_message(services: Services, actor: Reviewer, ticket: TicketId, message_id: Number) -> None:
    """Keeps one of this customer's messages out of their other tickets' drafts."""
    with services.transaction() as session:
        forget_past_message(session, actor, ticket, message_id)
