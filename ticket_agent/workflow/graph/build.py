"""The graph's nodes and edges. Node names are a stored format: renaming one strands every paused ticket.

The routers are coroutines because LangGraph would run a plain function in a separate OS thread.
"""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from ticket_agent.workflow.graph import nodes
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer, thread_config
from ticket_agent.workflow.graph.context import RunContext
from ticket_agent.workflow.graph.state import TicketState

# The longest path through the graph has four steps.
STEP_LIMIT = 10
AFTER_DECISION = {"approve": "reply", "redraft": "rag", "close": END}


async def after_classify(state: TicketState) -> str:
    return "human" if state.get("review_reason") else "rag"


async def after_rag(state: TicketState) -> str:
    """Decisions and holds are written to the thread as updates from `rag`, so this routes them too."""
    return "human" if state.get("review_reason") or state.get("decision") else "reply"


async def after_human(state: TicketState) -> str:
    decision = state.get("decision")
    return AFTER_DECISION[decision["action"]] if decision else "human"


graph = (
    StateGraph(TicketState, context_schema=RunContext)
    .add_node("classify", nodes.classify)
    .add_node("rag", nodes.rag)
    .add_node("human", nodes.human)
    .add_node("reply", nodes.reply)
    .add_edge(START, "classify")
    .add_conditional_edges("classify", after_classify, ["rag", "human"])
    .add_conditional_edges("rag", after_rag, ["reply", "human"])
    .add_conditional_edges("human", after_human, ["reply", "rag", "human", END])
    .add_edge("reply", END)
    .compile(interrupt_before=["human"])
)


class BoundGraph:
    """The graph, bound to one thread and saving to that thread's checkpoint buffer."""

    def __init__(self, checkpoints: CheckpointBuffer) -> None:
        self._graph = graph.copy({"checkpointer": checkpoints})
        self._config: RunnableConfig = {**thread_config(checkpoints.thread_id), "recursion_limit": STEP_LIMIT}

    async def update(self, values: Mapping[str, Any], *, as_node: str) -> None:
        await self._graph.aupdate_state(self._config, values, as_node=as_node)

    async def invoke(self, start: TicketState | None, context: RunContext) -> None:
        await self._graph.ainvoke(start, self._config, context=context, durability="sync")
