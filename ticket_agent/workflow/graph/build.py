"""The graph's shape. Node names are a stored format: renaming one strands every paused ticket.

Routers are coroutines because LangGraph would hand a plain function to a thread.
"""

from langgraph.graph import END, START, StateGraph

from ticket_agent.workflow.graph import nodes
from ticket_agent.workflow.graph.assistant import RunContext
from ticket_agent.workflow.graph.state import TicketState

AFTER_DECISION = {"approve": "reply", "redraft": "rag", "close": END}


async def after_classify(state: TicketState) -> str:
    return "human" if state.get("review_reason") else "rag"


async def after_rag(state: TicketState) -> str:
    """Decisions and holds enter the thread as if `rag` had written them, so they come this way too."""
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
