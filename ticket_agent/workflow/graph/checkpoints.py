"""Checkpoint storage. A run's checkpoints wait in memory, and reach Postgres in the transaction that commits it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, cast
from uuid import UUID

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from sqlalchemy.orm import Session

from ticket_agent.workflow.graph.state import TicketState

# Loads only plain data and LangChain's messages, so a stored blob cannot make us instantiate any other class.
SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)


def thread_config(thread_id: UUID, checkpoint_id: str | None = None) -> RunnableConfig:
    pinned = {"checkpoint_id": checkpoint_id} if checkpoint_id else {}
    return {"configurable": {"thread_id": str(thread_id), "checkpoint_ns": "", **pinned}}


class CheckpointBuffer(BaseCheckpointSaver[str]):
    """Gives the graph one thread's latest checkpoint (its head), and keeps what the graph saves until `save`."""

    get_next_version = PostgresSaver.get_next_version

    def __init__(self, thread_id: UUID, revision: int, head: CheckpointTuple | None) -> None:
        super().__init__(serde=SERIALIZER)
        self.head = head
        self.thread_id = thread_id
        self._revision = revision
        self._saves: list[Callable[[PostgresSaver], object]] = []

    @property
    def state(self) -> TicketState:
        return cast(TicketState, self.head.checkpoint["channel_values"] if self.head else {})

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        # LangGraph mutates the checkpoint that it is given, so it gets a copy.
        return self.head._replace(checkpoint=copy_checkpoint(self.head.checkpoint)) if self.head else None

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        parent = thread_config(self.thread_id, config["configurable"].get("checkpoint_id"))
        kept = copy_checkpoint(checkpoint)
        # History is sorted by revision and step rather than by time, because workers' clocks may disagree.
        stamped = cast(CheckpointMetadata, {**metadata, "revision": self._revision})
        self._saves.append(lambda saver: saver.put(parent, kept, stamped, new_versions))
        self.head = CheckpointTuple(thread_config(self.thread_id, kept["id"]), kept, stamped, parent, [])
        return self.head.config

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        at, kept = thread_config(self.thread_id, config["configurable"]["checkpoint_id"]), list(writes)
        self._saves.append(lambda saver: saver.put_writes(at, kept, task_id, task_path))

    def save(self, saver: PostgresSaver) -> None:
        for save in self._saves:
            save(saver)


def reader(session: Session) -> PostgresSaver:
    return PostgresSaver(_driver_connection(session), serde=SERIALIZER)


@contextmanager
def writer(session: Session) -> Iterator[PostgresSaver]:
    """A saver whose writes belong to the session's transaction."""
    connection = _driver_connection(session)
    # This stand-in pipeline keeps the saver from waiting after each call. The real one waits once, on exit.
    never_waits = cast(psycopg.Pipeline, SimpleNamespace(sync=lambda: None))
    with connection.pipeline():
        yield PostgresSaver(connection, pipe=never_waits, serde=SERIALIZER)


def _driver_connection(session: Session) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], session.connection().connection.driver_connection)
