"""Draws the compiled graph: its nodes in a column, with an arc for each edge that skips a node or goes back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from langgraph.graph import END, START

from ticket_agent.workflow.graph.build import graph
from ticket_agent.workflow.replay.history import SavedCheckpoint

type Edge = tuple[str, str]


@dataclass(frozen=True)
class Arc:
    edge: Edge
    from_row: int
    to_row: int
    # 0 is straight down. Other forward edges pass on the right (1, 2, …), and backward ones on the left (-1, -2, …).
    lane: int


@dataclass(frozen=True)
class Layout:
    nodes: list[str]
    arcs: list[Arc]


@cache
def layout() -> Layout:
    drawn = graph.get_graph()
    nodes = [START, *(name for name in drawn.nodes if name not in (START, END)), END]
    rows = [(nodes.index(edge.source), nodes.index(edge.target)) for edge in drawn.edges]
    arcs: list[Arc] = []
    for start, end in sorted(rows, key=lambda row: (abs(row[1] - row[0]), row)):
        side = 0 if end == start + 1 else 1 if end > start else -1
        crossed = [
            abs(arc.lane)
            for arc in arcs
            if arc.lane * side > 0 and max(arc.from_row, arc.to_row) >= min(start, end)
            if min(arc.from_row, arc.to_row) <= max(start, end)
        ]
        arcs.append(Arc((nodes[start], nodes[end]), start, end, side * (max(crossed, default=0) + 1)))
    return Layout(nodes, arcs)


def path_taken(history: Sequence[SavedCheckpoint]) -> set[Edge]:
    """The edges that a thread went along. A checkpoint made by `update_state` follows no edge, so it adds none."""
    return {
        (before.next[0], after.next[0] if after.next else END)
        for before, after in pairwise(history)
        if before.next and after.source == "loop"
    }


def label(node: str) -> str:
    return node.strip("_").upper() if node in (START, END) else node


def as_text(taken: Collection[Edge] = ()) -> str:
    """Edges that were taken are drawn with double lines."""
    plan, lines = layout(), []
    for row, node in enumerate(plan.nodes):
        leaving = [arc for arc in plan.arcs if arc.from_row == row]
        name = f"{label(node)} (pauses first)" if node in graph.interrupt_before_nodes else label(node)
        jumps = [f"{'══►' if arc.edge in taken else '──►'} {label(arc.edge[1])}" for arc in leaving if arc.lane]
        lines.append(f"{name:22}{'   '.join(jumps)}".rstrip())
        lines += [f"  {'║' if arc.edge in taken else '│'}\n  ▼" for arc in leaving if not arc.lane]
    return "\n".join(lines)
