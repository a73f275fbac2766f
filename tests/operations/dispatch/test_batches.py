import asyncio
from types import SimpleNamespace
from uuid import uuid4

import pytest

from ticket_agent.operations.dispatch import batches
from ticket_agent.operations.dispatch.batches import Batches, Capacity, Finished
from ticket_agent.operations.dispatch.tasks import TaskFailed

CAPACITY, STUCK_SECONDS = 3, 10


def rows(count):
    return [SimpleNamespace(lease=uuid4(), ticket_id=uuid4()) for _ in range(count)]


class Busy:
    """A worker with endless work, whose calls end only when told to, on a clock that moves only when told to."""

    def __init__(self, monkeypatch, capacity, answered=True):
        self.calls, self.tasks, self.sent, self._now, self._answered = [], [], 0, 0, answered
        self._called = asyncio.Event()
        monkeypatch.setattr(batches, "time", SimpleNamespace(monotonic=lambda: self._now))
        self.batches = Batches(rows, self._call, Capacity(capacity, STUCK_SECONDS), self._send)

    async def _call(self, _work):
        self.calls.append(ended := asyncio.Event())
        self._called.set()
        await ended.wait()
        return Finished(server_answered=self._answered)

    def _send(self):
        self.sent += 1

    async def in_flight_at(self, seconds):
        self._now = seconds
        await asyncio.sleep(0)
        while self.batches.capacity.room():
            self._called.clear()
            self.tasks.append(asyncio.create_task(self.batches.run()))
            await self._called.wait()
        return len(self.batches.in_flight)


@pytest.mark.parametrize(
    ("first_to_end", "answered", "in_flight"),
    [(-1, True, CAPACITY + 4), (0, True, 4), (-1, False, 5)],
    ids=["hung", "slow", "needed no server"],
)
def test_calls_that_hang_give_up_their_places_and_slow_ones_do_not(first_to_end, answered, in_flight, monkeypatch):
    async def scenario():
        worker = Busy(monkeypatch, CAPACITY, answered)
        assert [await worker.in_flight_at(seconds) for seconds in (0, 9, 11, 15, 30)] == [3, 3, 4, 4, 5]
        worker.calls[first_to_end].set()
        assert await worker.in_flight_at(31) == in_flight

    asyncio.run(scenario())


def test_a_worker_with_many_stuck_calls_tries_again_soon(monkeypatch):
    async def scenario():
        worker = Busy(monkeypatch, 200)
        assert [await worker.in_flight_at(seconds) for seconds in (0, 9, 11, 11.5, 12.5)] == [200, 200, 201, 201, 202]

    asyncio.run(scenario())


def test_a_task_lasts_until_its_last_row_is_done_and_a_full_worker_turns_tasks_away(monkeypatch):
    async def scenario():
        worker = Busy(monkeypatch, CAPACITY)
        await worker.in_flight_at(0)
        assert await worker.batches.run() == 0
        assert worker.sent == 0
        for call in worker.calls[1:]:
            call.set()
        await asyncio.sleep(0.01)
        assert not worker.tasks[0].done()
        # No task has come back, as when another worker that is full gets each one.
        sent = worker.sent
        await asyncio.sleep(2 * batches.RESEND_SECONDS)
        assert worker.sent > sent > 0
        worker.calls[0].set()
        assert await worker.tasks[0] == CAPACITY

    asyncio.run(scenario())


def test_a_failed_row_fails_its_task_without_the_errors_words_and_the_others_finish():
    claimed, done = rows(3), []

    async def handle(work):
        if work is claimed[0]:
            raise ValueError("My card number is 4111")
        done.append(work)
        return Finished()

    with pytest.raises(TaskFailed) as failure:
        asyncio.run(Batches(lambda _: claimed, handle, Capacity(8), lambda: None).run())
    assert str(failure.value) == f"1 of 3 failed: ticket {claimed[0].ticket_id}: ValueError"
    assert done == claimed[1:]
