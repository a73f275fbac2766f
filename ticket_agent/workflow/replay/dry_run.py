"""Running the graph from a past state on a thread of its own, which forks, backtests and recalls all do."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal
from uuid import UUID

from langgraph.graph import START

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.reasons import Why
from ticket_agent.storage.models.base import Leased
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.workflow.graph.build import BoundGraph
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.context import Requester, Resources, RunContext
from ticket_agent.workflow.graph.state import TicketState
from ticket_agent.workflow.replay.history import SavedCheckpoint

log = logging.getLogger(__name__)

# An error ends a fork or a backtest case at once. Only a worker's death leads to a further attempt.
ATTEMPTS = 3
type Node = Literal["classify", "rag", "human"]
# To start at a node, the state is written as the output of the node before it.
BEFORE: dict[Node, str] = {"classify": START, "rag": "classify", "human": "rag"}


def past_requester(ticket: Ticket, history: Sequence[SavedCheckpoint], start: SavedCheckpoint) -> Requester:
    """The ticket's requester, with the look-ups recorded in `start`'s turn. Those of `start`'s run come first."""
    turn = start.state.get("turn")
    same_turn = [one for one in history if turn and one.state.get("turn", turn)["unanswered"] == turn["unanswered"]]
    recorded = [
        lookup
        for saved in sorted(same_turn, key=lambda saved: saved.revision != start.revision)
        if saved.next != [START] and (research := saved.state.get("research"))
        if research.get("customer") == ticket.customer_key
        for lookup in research.get("lookups", [])
    ]
    return Requester(ticket.id, ticket.customer_key, ticket.customer, ticket.verified, recorded=recorded)


async def dry_run(
    thread_id: UUID, state: TicketState, first: Node, resources: Resources, requester: Requester
) -> CheckpointBuffer:
    """Runs from the node `first`, and always ends paused before `human` with no decision, whatever the policy."""
    start: TicketState = {**state, "decision": None, "reply": None, "rehearsal": True}
    if first == "human":
        start["review_reason"] = state.get("review_reason") or Why.FORKED()
    else:
        start |= {"research": None, "draft": None, "review_reason": None}
    checkpoints = CheckpointBuffer(thread_id, 0, None)
    graph = BoundGraph(checkpoints)
    await graph.update(start, as_node=BEFORE[first])
    if first != "human":
        await graph.invoke(None, RunContext(resources, 0, requester))
    return checkpoints


async def attempt[Row: Leased, T](work: Callable[[Row], Awaitable[T]], row: Row, seconds: float, name: str) -> T | str:
    """Does the work for a claimed row within `seconds`. Returns its result or, as a string, why it failed."""
    if row.attempts > ATTEMPTS:
        return "its worker stopped"
    try:
        async with asyncio.timeout(seconds):
            return await work(row)
    except Exception as error:
        log_failure(log, f"{name} failed", error)
        return describe_error(error)
