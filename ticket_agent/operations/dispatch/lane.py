import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Protocol
from uuid import UUID

from ticket_agent.base.logs import log_failure
from ticket_agent.storage.leases import Leased

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
# Small enough that workers share a backlog, large enough to spread the cost of a claim.
LARGEST_CLAIM = 32
# The share of its capacity that a stuck lane lets in within `stuck_seconds`. Several, since a trial can fail too.
TRIAL_SHARE = 0.05


class HasLease(Protocol):
    @property
    def lease(self) -> Any: ...


class Lane[Work: HasLease]:
    """Claims due rows while it has room, on a hint or on a sweep. New, retried and orphaned work all start here.

    Calls that hang could fill a lane until their timeout, long after the server is well again. So a full lane whose
    oldest work has taken `stuck_seconds` lets a few more in, one by one. When `handle` says that the server answered,
    work that began that much earlier gives up its place. A server that is only slow answers in order, and so frees
    no place.
    """

    def __init__(
        self,
        table: type[Leased],
        claim: Callable[[int], Sequence[Work]],
        handle: Callable[[Work], Awaitable[bool | None]],
        capacity: int,
        stuck_seconds: float = math.inf,
    ) -> None:
        self.table = table
        self.in_flight: dict[UUID, asyncio.Task[None]] = {}
        self._claim = claim
        self._handle = handle
        self._capacity = capacity
        self._stuck_seconds = stuck_seconds
        # When the work that holds a place began.
        self._places: dict[UUID, float] = {}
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
        while self._backlog and not self._closed and (room := min(self._room(), LARGEST_CLAIM)):
            try:
                claimed = await asyncio.to_thread(self._claim, room)
            except Exception as error:
                log_failure(log, "Could not look for work", error)
                claimed = []
            self._backlog = len(claimed) == room
            for work in claimed:
                self._places[work.lease] = time.monotonic()
                self.in_flight[work.lease] = asyncio.create_task(self._see_through(work))

    def _room(self) -> int:
        if (room := self._capacity - len(self._places)) > 0:
            return room
        now, began = time.monotonic(), self._places.values()
        between_trials = self._stuck_seconds / max(self._capacity * TRIAL_SHARE, 1)
        return int(now - min(began) > self._stuck_seconds and now - max(began) > between_trials)

    def _leave(self, lease: UUID, *, answered: bool) -> None:
        del self.in_flight[lease]
        if (began := self._places.pop(lease, None)) is not None and answered:
            # Oldest first, as they were added.
            for stuck in [*takewhile(lambda other: self._places[other] < began - self._stuck_seconds, self._places)]:
                del self._places[stuck]

    async def _see_through(self, work: Work) -> None:
        answered = False
        try:
            answered = bool(await self._handle(work))
        except Exception as error:
            log_failure(log, "Work was dropped, and returns when its lease ends", error)
        finally:
            self._leave(work.lease, answered=answered)
            if self._backlog:
                self.wake()
