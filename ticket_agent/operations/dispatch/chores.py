"""The periodic tasks, and how often each runs.

Every worker schedules the chores of its own queues, so no single host has to stay up. A chore that must not run in two
processes at once takes a lock in Postgres.
"""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from ticket_agent.base.settings import Queue, Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.channels.email.polling import Poller
from ticket_agent.knowledge.search.index import ChromaIndex, maintain_index
from ticket_agent.knowledge.triage.training import train_if_stale
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.privacy.erasure import prune
from ticket_agent.review.autonomy import Certifier
from ticket_agent.review.deadlines import enforce_deadlines
from ticket_agent.review.insights.clustering import GapFinder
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


def chores_of(
    queues: Collection[Queue], settings: Settings, database: Database, encoder: Encoder | None, index: ChromaIndex
) -> dict[Task, Chore]:
    chores = {}
    if "mail" in queues and settings.imap_url:
        chores[Task.READ_MAILBOX] = Chore(Poller(database, settings).poll, settings.mail_poll_seconds)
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
