"""The periodic tasks, and how often each runs.

Every worker schedules the chores of its own queues, so no single host has to stay up. A chore that must not run in two
processes at once takes a lock in Postgres.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from ticket_agent.base.settings import Queue, Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.channels.polling import Poller
from ticket_agent.channels.registry import statuses
from ticket_agent.knowledge.search.index import ChromaIndex, maintain_index
from ticket_agent.knowledge.triage.training import train_if_stale
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.privacy.retention import prune
from ticket_agent.review.autonomy import Certifier
from ticket_agent.review.deadlines import enforce_deadlines
from ticket_agent.review.insights.gaps import GapFinder
from ticket_agent.storage.database import Database
from ticket_agent.workflow.replay.recalls.corrections import resume_corrections


@dataclass(frozen=True)
class Chore:
    do: Callable[[], object]
    every_seconds: float
    _running: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self) -> None:
        """Does nothing if the last one is still running, as a long training may be."""
        if not self._running.locked():
            async with self._running:
                await asyncio.to_thread(self.do)


class Polls:
    """The channels' polls share one task, which comes as often as the most frequent poll needs it."""

    def __init__(self, polls: list[Chore]) -> None:
        self.every_seconds = min(poll.every_seconds for poll in polls)
        self._due_at = dict.fromkeys(polls, 0.0)

    async def run(self) -> None:
        now = time.monotonic()
        due = [poll for poll, due_at in self._due_at.items() if due_at <= now]
        # A poll may come one task early, so that it never waits longer than its period.
        self._due_at |= {poll: now + poll.every_seconds - self.every_seconds for poll in due}
        await asyncio.gather(*(poll.run() for poll in due))


def _polls_of(settings: Settings, database: Database) -> list[Chore]:
    polling = [status.channel for status in statuses(settings).values() if status.is_on(status.channel.poll)]
    pollers = [Poller(database, settings, channel) for channel in polling]
    return [Chore(poller.poll, poller.seconds) for poller in pollers]


def chores_of(
    queues: Collection[Queue], settings: Settings, database: Database, encoder: Encoder | None, index: ChromaIndex
) -> dict[Task, Chore | Polls]:
    chores: dict[Task, Chore | Polls] = {}
    if "mail" in queues and (polls := _polls_of(settings, database)):
        chores[Task.POLL_CHANNELS] = Polls(polls)
    if "background" in queues and encoder:
        chores |= {
            Task.MAINTAIN_INDEX: Chore(partial(maintain_index, database, encoder, index), 3),
            Task.TRAIN_CLASSIFIER: Chore(partial(train_if_stale, database, encoder), 3),
            Task.ENFORCE_DEADLINES: Chore(partial(enforce_deadlines, database, settings), 3),
            Task.RENEW_CERTIFICATE: Chore(Certifier(database, settings, encoder.name).renew, 3),
            Task.RESUME_CORRECTIONS: Chore(partial(resume_corrections, database), 10),
            Task.GROUP_KNOWLEDGE_GAPS: Chore(GapFinder(database, encoder).regroup, 10),
            Task.PRUNE_TICKETS: Chore(partial(prune, database, settings), 3600),
        }
    return chores
