"""Running the graph from a past state, on a thread of its own."""

from collections.abc import Sequence
from typing import Literal
from uuid import UUID

from langchain_core.messages import HumanMessage
from langgraph.graph import START

from ticket_agent.base.reasons import Why
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.workflow.graph.assistant import Assistant, RunContext
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.customer_context import Requester
from ticket_agent.workflow.graph.nodes import staff_triage
from ticket_agent.workflow.graph.session import GraphSession
from ticket_agent.workflow.graph.state import Steering, TicketState
from ticket_agent.workflow.replay.edits import Edits
from ticket_agent.workflow.replay.history import SavedCheckpoint

Node = Literal["classify", "rag", "human"]
# `update_state` names the node that is taken to have just run.
BEFORE: dict[Node, str] = {"classify": START, "rag": "classify", "human": "rag"}


def edited(moment: SavedCheckpoint, edits: Edits, assistant: Assistant) -> tuple[TicketState, Node]:
    """The state with the edits made, and the first node that they, or the checkpoint, call for."""
    state = moment.state.copy()
    steering = state["steering"] = Steering(**state.get("steering") or {})
    if edits.text is not None:
        kept = [message for message in state["messages"] if message.id not in state["turn"]["unanswered"]]
        state["messages"] = [*kept, HumanMessage(edits.text, id="edited")]
        # The subject belonged to the text that is replaced.
        state["turn"] = {**state["turn"], "subject": "", "unanswered": ["edited"]}
    if edits.category is not None:
        state["triage"] = steering["triage"] = staff_triage(state, edits.category, assistant.policies)
    if edits.sources is not None:
        steering["articles"] = edits.sources
    if edits.instruction is not None:
        steering["instruction"] = edits.instruction
    if moment.next == ["classify"] or edits.text is not None:
        return state, "classify"
    # A checkpoint before `reply`, or after it, counts as one before `human`: its approval stays behind.
    return state, "rag" if moment.next == ["rag"] or edits != Edits() else "human"


def asker_of(ticket: Ticket, history: Sequence[SavedCheckpoint], start: SavedCheckpoint) -> Requester:
    """With the look-ups of the turn that `start` belongs to: those of its own run first."""
    turn = start.state.get("turn")
    alike = [one for one in history if turn and one.state.get("turn", turn)["unanswered"] == turn["unanswered"]]
    recorded = [
        lookup
        for moment in sorted(alike, key=lambda moment: moment.revision != start.revision)
        if moment.next != [START] and (research := moment.state.get("research"))
        if research.get("customer") == ticket.customer_key
        for lookup in research.get("lookups", [])
    ]
    return Requester(ticket.id, ticket.customer_key, ticket.customer, ticket.verified, recorded=recorded)


async def rehearse(
    thread_id: UUID, state: TicketState, first: Node, assistant: Assistant, asker: Requester
) -> CheckpointBuffer:
    """Ends paused before `human`, whatever the policy says, and with no decision that could lead on."""
    start: TicketState = {**state, "decision": None, "reply": None, "rehearsal": True}
    if first == "human":
        start["review_reason"] = state.get("review_reason") or Why.FORKED()
    else:
        start |= {"research": None, "draft": None, "review_reason": None}
    session = GraphSession(CheckpointBuffer(thread_id, 0, None))
    await session.update(start, as_node=BEFORE[first])
    if first != "human":
        await session.invoke(None, RunContext(assistant, 0, asker))
    return session.checkpoints
