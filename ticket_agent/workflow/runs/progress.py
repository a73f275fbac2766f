"""What a run is doing, for the reviewer who waits for it. Checkpoints cannot tell: they appear only at the commit."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import UUID

from sqlalchemy import update
from sqlalchemy.exc import SQLAlchemyError

from ticket_agent.storage.database import Database
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.values.decisions import Progress

EVERY_SECONDS = 0.1


@asynccontextmanager
async def published(database: Database, lease: UUID, progress: Progress) -> AsyncIterator[None]:
    """Copies `progress` to the run's row whenever it has changed."""

    def write(shown: Progress) -> None:
        with suppress(SQLAlchemyError), database.transaction() as session:
            session.execute(update(Run).where(Run.lease == lease).values(progress=shown))

    async def follow() -> None:
        shown = None
        while True:
            if progress != shown:
                shown = Progress(steps=list(progress["steps"]), text=progress["text"])
                await asyncio.to_thread(write, shown)
            await asyncio.sleep(EVERY_SECONDS)

    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        following.cancel()
