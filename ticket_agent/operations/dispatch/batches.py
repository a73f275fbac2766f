"""What a batch task does: claim as many due rows as this process has room for, and work on them side by side."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.operations.dispatch.tasks import TaskFailed

log = logging.getLogger(__name__)

# Small enough that workers share a backlog, large enough to spread the cost of a claim.
LARGEST_BATCH = 32
# While calls hang, this share of the capacity is tried within each `stuck_seconds`, since one try can fail too.
PROBE_SHARE = 0.05
RESEND_SECONDS = 0.1


class Claimed(Protocol):
    @property
    def lease(self) -> Any: ...
    @property
    def ticket_id(self) -> UUID | None: ...


class Finished(NamedTuple):
    # Operators see it in Flower, so it holds no customer's text.
    error: str | None = None
    # The chat model or the receiver answered, which shows that it is not hanging.
    server_answered: bool = False


class Capacity:
    """Limits how many rows of one kind a process works on at once.

    Calls that hang could hold every place until their timeout, long after their server is well again. So when the
    oldest has taken `stuck_seconds`, a few more rows are let in, one by one, as probes. Once a call is answered, those
    that began `stuck_seconds` before it stop counting. A server that is only slow answers in order, and frees no place.
    """

    def __init__(self, places: int, stuck_seconds: float = math.inf) -> None:
        self.places, self._stuck_seconds = places, stuck_seconds
        # When each lease took its place, oldest first.
        self._taken: dict[UUID, float] = {}

    def room(self) -> int:
        if (room := self.places - len(self._taken)) > 0:
            return room
        now, began = time.monotonic(), self._taken.values()
        between_probes = self._stuck_seconds / max(self.places * PROBE_SHARE, 1)
        return int(now - min(began) > self._stuck_seconds and now - max(began) > between_probes)

    def take(self, lease: UUID) -> None:
        self._taken[lease] = time.monotonic()

    def free(self, lease: UUID, *, server_answered: bool) -> None:
        if (began := self._taken.pop(lease, None)) is not None and server_answered:
            for stuck in [*takewhile(lambda other: self._taken[other] < began - self._stuck_seconds, self._taken)]:
                del self._taken[stuck]


class Batches[Work: Claimed]:
    """The batches of one task in this process. New, retried and abandoned rows are all claimed here."""

    def __init__(
        self,
        claim: Callable[[int], Sequence[Work]],
        handle: Callable[[Work], Awaitable[Finished]],
        capacity: Capacity,
        send_next: Callable[[], None],
    ) -> None:
        self.capacity = capacity
        self.in_flight: dict[UUID, asyncio.Task[str | None]] = {}
        self._claim, self._handle, self._send_next = claim, handle, send_next
        self._claiming = asyncio.Lock()
        self._more_is_due = self._closed = False
        self._resend: asyncio.TimerHandle | None = None

    async def run(self) -> int:
        """Runs one batch, and returns its size."""
        batch = await self._start()
        if failures := [failure for failure in await asyncio.gather(*batch) if failure]:
            raise TaskFailed(f"{len(failures)} of {len(batch)} failed: {'; '.join(failures)}")
        return len(batch)

    async def close(self) -> None:
        """Claims nothing more. What is in flight goes on."""
        async with self._claiming:
            self._closed = True

    async def _start(self) -> list[asyncio.Task[str | None]]:
        room = min(self.capacity.room(), LARGEST_BATCH)
        # A task never waits for room, so that it holds no thread and another worker can take the rows.
        self._more_is_due = not room or self._claiming.locked()
        if self._more_is_due or self._closed:
            return []
        async with self._claiming:
            claimed = await asyncio.to_thread(self._claim, room)
            for work in claimed:
                self.capacity.take(work.lease)
                self.in_flight[work.lease] = asyncio.create_task(self._finish(work))
        self._more_is_due |= len(claimed) == room
        self._continue_backlog()
        return [self.in_flight[work.lease] for work in claimed]

    async def _finish(self, work: Work) -> str | None:
        finished = Finished()
        try:
            finished = await self._handle(work)
        except Exception as error:
            log_failure(log, "Work was dropped, and returns when its lease ends", error)
            finished = Finished(describe_error(error))
        finally:
            del self.in_flight[work.lease]
            self.capacity.free(work.lease, server_answered=finished.server_answered)
            self._continue_backlog()
        return finished.error and (f"ticket {work.ticket_id}: {finished.error}" if work.ticket_id else finished.error)

    def _continue_backlog(self) -> None:
        """Asks for the next batch once an eighth of the places is free. A task for each row would cost too much."""
        if self._more_is_due and not self._closed and self.capacity.room() >= math.ceil(self.capacity.places / 8):
            self._send_next()
            # The task may reach a worker that is full, so it is sent again until one has come here.
            if self._resend:
                self._resend.cancel()
            self._resend = asyncio.get_running_loop().call_later(RESEND_SECONDS, self._continue_backlog)
