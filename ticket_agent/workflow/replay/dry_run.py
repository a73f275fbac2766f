"""Running the graph from a past state, on a thread of its own."""

from collections.abc import Sequence
from typing import Literal
from uuid import UUID

from langgraph.graph import START

from ticket_agent.base.reasons import Why
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.workflow.graph.build import BoundGraph
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.context import Resources, RunContext
from ticket_agent.workflow.graph.requester import Requester
from ticket_agent.workflow.graph.state import TicketState
from ticket_agent.workflow.replay.history import SavedCheckpoint

Node = Literal["classify", "rag", "human"]
# `update_state` names the node that is taken to have just run.
BEFORE: dict[Node, str] = {"classify": START, "rag": "classify", "human": "rag"}


def requester_for_replay(ticket: Ticket, history: Sequence[SavedCheckpoint], start: SavedCheckpoint) -> Requester:
    """With the look-ups of the turn that `start` belongs to: those of its own run first."""
    turn = start.state.get("turn")
    alike = [one for one in history if turn and one.state.get("turn", turn)["unanswered"] == turn["unanswered"]]
    recorded = [
        lookup
        for checkpoint in sorted(alike, key=lambda checkpoint: checkpoint.revision != start.revision)
        if checkpoint.next != [START] and (research := checkpoint.state.get("research"))
        if research.get("customer") == ticket.customer_key
        for lookup in research.get("lookups", [])
    ]
    return Requester(ticket.id, ticket.customer_key, ticket.customer, ticket.verified, recorded=recorded)


async def dry_run(
    thread_id: UUID, state: TicketState, first: Node, resources: Resources, requester: Requester
) -> CheckpointBuffer:
    """Ends paused before `human`, whatever the policy says, and with no decision that could lead on."""
    start: TicketState = {**state, "decision": None, "reply": None, "rehearsal": True}
    if first == "human":
        start["review_reason"] = state.get("review_reason") or Why.FORKED()
    else:
        start |= {"research": None, "draft": None, "review_reason": None}
    session = BoundGraph(CheckpointBuffer(thread_id, 0, None))
    await session.update(start, as_node=BEFORE[first])
    if first != "human":
        await session.invoke(None, RunContext(resources, 0, requester))
    return session.checkpoints
