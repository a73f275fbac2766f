"""What every worker offers to do now and then. A chore that must not overlap takes its own lock."""

import asyncio
import gc
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ticket_agent.base.logs import log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.channels.email.polling import Poller
from ticket_agent.knowledge.search.index import ChromaIndex, maintain_index
from ticket_agent.knowledge.triage.training import train_if_stale
from ticket_agent.operations.privacy.erasure import prune
from ticket_agent.review.certifying import Certifier
from ticket_agent.review.deadlines import enforce_deadlines
from ticket_agent.review.insights.clustering import GapFinder
from ticket_agent.storage.database import Database
from ticket_agent.workflow.replay.recalls.corrections import resume_corrections

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chore:
    name: str
    # Blocks, so it gets a thread.
    do: Callable[[], object]
    every_seconds: float = 3

    async def repeat(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self.do)
            except Exception as error:
                log_failure(log, f"{self.name} failed", error)
            await asyncio.sleep(self.every_seconds)


def shared_chores(settings: Settings, database: Database, encoder: Encoder, index: ChromaIndex) -> list[Chore]:
    return [
        Chore("Ending stalled sessions", database.end_stalled_sessions),
        Chore("Index upkeep", partial(maintain_index, database, encoder, index)),
        Chore("Training", partial(train_if_stale, database, encoder)),
        Chore("Keeping deadlines", partial(enforce_deadlines, database, settings)),
        Chore("Certifying", Certifier(database, settings, encoder.name).renew),
        Chore("Returning owed corrections to review", partial(resume_corrections, database), 10),
        Chore("Grouping knowledge gaps", GapFinder(database, encoder).regroup, 10),
        # The collector counts objects, not bytes, and a small cycle can hold a replaced snapshot of all the articles.
        Chore("Collecting garbage", gc.collect, 20),
        Chore("Pruning old tickets", partial(prune, database, settings), 3600),
        Chore("Reading the mailbox", Poller(database, settings).poll, settings.mail_poll_seconds),
    ]
