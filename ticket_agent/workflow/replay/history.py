"""A thread's stored checkpoints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast
from uuid import UUID

from langgraph.checkpoint.base import CheckpointTuple
from sqlalchemy.orm import Session

from ticket_agent.base.errors import NotFound
from ticket_agent.base.reasons import Why, explain
from ticket_agent.workflow.graph.checkpoints import reader, thread_config
from ticket_agent.workflow.graph.state import TicketState

# How LangGraph names the channel that holds a value while a node is due.
DUE = "branch:to:"
START = "__start__"
TURN_REASONS: tuple[Literal["review_reason", "caution"], ...] = ("review_reason", "caution")


@dataclass(frozen=True)
class SavedCheckpoint:
    id: str
    revision: int
    created_at: datetime
    # LangGraph's word for what made it: "input", "loop" for a node, or "update" for `update_state`.
    source: str
    next: list[str]
    state: TicketState

    @property
    def values(self) -> dict[str, Any]:
        """The state as JSON."""
        values: dict[str, Any] = dict(self.state)
        if messages := self.state.get("messages"):
            values["messages"] = [
                {"id": message.id, "type": message.type, "content": message.content} for message in messages
            ]
        if research := self.state.get("research"):
            # These would tell a reviewer which drafts are audits.
            values["research"] = {name: value for name, value in research.items() if name not in ("score", "threshold")}
        if turn := self.state.get("turn"):
            values["turn"] = {**turn} | {name: explain(turn[name]) or None for name in TURN_REASONS}
        if reason := self.state.get("review_reason"):
            values["review_reason"] = explain(reason)
        return values

    def as_json(self) -> str:
        return json.dumps({"id": self.id, "next": self.next, "values": self.values}, ensure_ascii=False, indent=2)


def read_history(session: Session, thread_id: UUID) -> list[SavedCheckpoint]:
    """Oldest first."""
    stored = reader(session).list(thread_config(thread_id))
    return [_parse(one) for one in sorted(stored, key=lambda one: (_revision(one), one.metadata["step"]))]


def read_checkpoint(session: Session, thread_id: UUID, checkpoint_id: str) -> SavedCheckpoint:
    return find_checkpoint(read_history(session, thread_id), checkpoint_id)


def find_checkpoint(history: Sequence[SavedCheckpoint], checkpoint_id: str) -> SavedCheckpoint:
    """A checkpoint before `__start__` still holds the turn before, so the one after it stands in."""
    for place, checkpoint in enumerate(history):
        if checkpoint.id == checkpoint_id:
            return history[place + 1] if checkpoint.next == [START] else checkpoint
    raise NotFound("This ticket has no such checkpoint.")


def _revision(stored: CheckpointTuple) -> int:
    return cast(int, stored.metadata.get("revision"))


def _parse(stored: CheckpointTuple) -> SavedCheckpoint:
    channels = stored.checkpoint["channel_values"]
    due = [name.removeprefix(DUE) for name in channels if name.startswith(DUE)]
    state = _with_coded_reasons({name: value for name, value in channels.items() if not name.startswith((DUE, "__"))})
    if turn := state.get("turn"):
        state["turn"] = _with_coded_reasons(turn)
    return SavedCheckpoint(
        id=stored.checkpoint["id"],
        revision=_revision(stored),
        created_at=datetime.fromisoformat(stored.checkpoint["ts"]),
        source=stored.metadata["source"],
        next=[START] if START in channels else due,
        state=cast(TicketState, state),
    )


def _with_coded_reasons(values: dict[str, Any]) -> dict[str, Any]:
    """Checkpoints are never rewritten, and those of format 1 hold sentences. A live run replaces them unread."""
    return values | {
        name: Why.RECORDED(text=values[name]) for name in TURN_REASONS if isinstance(values.get(name), str)
    }
