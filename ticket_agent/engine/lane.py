import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from ticket_agent.logs import log_failure
from ticket_agent.storage.leases import Leased

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
# Small enough that workers share a backlog, large enough to spread the cost of a claim.
LARGEST_CLAIM = 32


class HasLease(Protocol):
    @property
    def lease(self) -> Any: ...


Work = TypeVar("Work", bound=HasLease)


class Lane(Generic[Work]):
    """Claims due rows while it has room, on a hint or on a sweep. New, retried and orphaned work all start here."""

    def __init__(
        self,
        table: type[Leased],
        claim: Callable[[int], Sequence[Work]],
        handle: Callable[[Work], Awaitable[None]],
        capacity: int,
    ) -> None:
        self.table = table
        self.in_flight: dict[UUID, asyncio.Task[None]] = {}
        self._claim = claim
        self._handle = handle
        self._capacity = capacity
        self._woken = asyncio.Event()
        self._backlog = False
        self._closed = False

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """Claims nothing more. What is in flight goes on."""
        self._closed = True
        self.wake()

    async def run(self) -> None:
        while not self._closed:
            self._woken.clear()
            await self._fill()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), SWEEP_SECONDS)

    async def _fill(self) -> None:
        self._backlog = True
        while self._backlog and not self._closed and (room := min(self._capacity - len(self.in_flight), LARGEST_CLAIM)):
            try:
                claimed = await asyncio.to_thread(self._claim, room)
            except Exception as error:
                log_failure(log, "Could not look for work", error)
                claimed = []
            self._backlog = len(claimed) == room
            for work in claimed:
                self.in_flight[work.lease] = asyncio.create_task(self._see_through(work))

    async def _see_through(self, work: Work) -> None:
        try:
            await self._handle(work)
        except Exception as error:
            log_failure(log, "Work was dropped, and returns when its lease ends", error)
        finally:
            del self.in_flight[work.lease]
            if self._backlog:
                self.wake()
