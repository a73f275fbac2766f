from typing import Any
from uuid import UUID

from langgraph.checkpoint.base import CheckpointTuple
from sqlalchemy.orm import Session

from ticket_agent.graph.checkpoints import reader, thread_config

# How LangGraph names the channel that holds a value while a node is due.
DUE = "branch:to:"


def list_checkpoints(session: Session, ticket_id: UUID) -> list[dict[str, Any]]:
    """Oldest first."""
    stored = reader(session).list(thread_config(ticket_id))
    return [_describe(one) for one in sorted(stored, key=_position)]


def _position(stored: CheckpointTuple) -> tuple[Any, int]:
    return stored.metadata.get("revision"), stored.metadata["step"]


def _describe(stored: CheckpointTuple) -> dict[str, Any]:
    channels = stored.checkpoint["channel_values"]
    values = {name: value for name, value in channels.items() if not name.startswith((DUE, "__"))}
    if "messages" in values:
        values["messages"] = [
            {"id": said.id, "type": said.type, "content": said.content} for said in values["messages"]
        ]
    due = [name.removeprefix(DUE) for name in channels if name.startswith(DUE)]
    return {
        "id": stored.checkpoint["id"],
        "created_at": stored.checkpoint["ts"],
        "next": ["__start__"] if "__start__" in channels else due,
        "values": values,
    }
