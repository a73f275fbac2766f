"""Reading a thread's stored checkpoints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast
from uuid import UUID

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import START
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import Why, explain
from ticket_agent.workflow.graph.checkpoints import reader, thread_config
from ticket_agent.workflow.graph.state import TicketState

# While a node is due to run, LangGraph keeps a value in the channel that has this prefix and the node's name.
DUE = "branch:to:"
TURN_REASONS: tuple[Literal["review_reason", "caution"], ...] = ("review_reason", "caution")


@dataclass(frozen=True)
class SavedCheckpoint:
    id: str
    revision: int
    created_at: datetime
    # What made the checkpoint, in LangGraph's words: "input", "loop" (a node) or "update" (`update_state`).
    source: str
    next: list[str]
    state: TicketState

    @property
    def values(self) -> dict[str, Any]:
        """The state as JSON."""
        values: dict[str, Any] = dict(self.state)
        if messages := self.state.get("messages"):
            values["messages"] = [{"id": one.id, "type": one.type, "content": one.content} for one in messages]
        if research := self.state.get("research"):
            # The score and the threshold are hidden, because they would tell a reviewer which drafts are audits.
            values["research"] = {name: value for name, value in research.items() if name not in ("score", "threshold")}
        if turn := self.state.get("turn"):
            values["turn"] = {**turn} | {name: explain(turn[name]) or None for name in TURN_REASONS}
        if reason := self.state.get("review_reason"):
            values["review_reason"] = explain(reason)
        return values

    def as_json(self) -> str:
        return json.dumps({"id": self.id, "next": self.next, "values": self.values}, ensure_ascii=False, indent=2)


def read_history(session: Session, thread_id: UUID) -> list[SavedCheckpoint]:
    """The thread's checkpoints, oldest first."""
    stored = sorted(reader(session).list(thread_config(thread_id)), key=lambda one: one.metadata["step"])
    return sorted(map(_parse, stored), key=lambda checkpoint: checkpoint.revision)


def read_checkpoint(session: Session, thread_id: UUID, checkpoint_id: str) -> SavedCheckpoint:
    return find_checkpoint(read_history(session, thread_id), checkpoint_id)


def find_checkpoint(history: Sequence[SavedCheckpoint], checkpoint_id: str) -> SavedCheckpoint:
    """A checkpoint before `__start__` still holds the previous turn, so the next one is returned in its place."""
    for place, checkpoint in enumerate(history):
        if checkpoint.id == checkpoint_id:
            return history[place + 1] if checkpoint.next == [START] else checkpoint
    raise NotFound("This ticket has no such checkpoint.")


def _parse(stored: CheckpointTuple) -> SavedCheckpoint:
    channels = stored.checkpoint["channel_values"]
    due = [name.removeprefix(DUE) for name in channels if name.startswith(DUE)]
    state = _with_coded_reasons({name: value for name, value in channels.items() if not name.startswith((DUE, "__"))})
    if turn := state.get("turn"):
        state["turn"] = _with_coded_reasons(turn)
    return SavedCheckpoint(
        id=stored.checkpoint["id"],
        revision=cast(int, stored.metadata.get("revision")),
        created_at=datetime.fromisoformat(stored.checkpoint["ts"]),
        source=stored.metadata["source"],
        next=[START] if START in channels else due,
        state=cast(TicketState, state),
    )


def _with_coded_reasons(values: dict[str, Any]) -> dict[str, Any]:
    """Converts the reasons that checkpoints of format 1 hold as sentences. A live run replaces those unread."""
    return values | {
        name: Why.RECORDED(text=values[name]) for name in TURN_REASONS if isinstance(values.get(name), str)
    }
