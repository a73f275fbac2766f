from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig

from ticket_agent.workflow.graph.assistant import RunContext
from ticket_agent.workflow.graph.build import graph
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer, thread_config
from ticket_agent.workflow.graph.state import TicketState

# The longest way through the graph has four steps.
STEP_LIMIT = 10


class GraphSession:
    """The graph, bound to one thread's buffer."""

    def __init__(self, checkpoints: CheckpointBuffer) -> None:
        self.checkpoints = checkpoints
        self._graph = graph.copy({"checkpointer": checkpoints})
        self._config: RunnableConfig = {**thread_config(checkpoints.thread_id), "recursion_limit": STEP_LIMIT}

    async def update(self, values: Mapping[str, Any], *, as_node: str) -> None:
        await self._graph.aupdate_state(self._config, values, as_node=as_node)

    async def invoke(self, start: TicketState | None, context: RunContext) -> None:
        await self._graph.ainvoke(start, self._config, context=context, durability="sync")
