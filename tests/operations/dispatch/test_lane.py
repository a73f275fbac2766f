import asyncio
from types import SimpleNamespace
from uuid import uuid4

import pytest

from ticket_agent.operations.dispatch import lane as lanes
from ticket_agent.storage.models.runs import Run

CAPACITY, STUCK_SECONDS = 3, 10


class Busy:
    """A lane with endless work, whose calls end only when told to, on a clock that moves only when told to."""

    def __init__(self, monkeypatch, capacity, answered=True):
        self.calls, self._now, self._answered = [], 0, answered
        monkeypatch.setattr(lanes, "time", SimpleNamespace(monotonic=lambda: self._now))
        self._lane = lanes.Lane(
            Run, lambda room: [SimpleNamespace(lease=uuid4()) for _ in range(room)], self._call, capacity, STUCK_SECONDS
        )

    async def _call(self, _work):
        self.calls.append(ended := asyncio.Event())
        await ended.wait()
        return self._answered

    async def in_flight_at(self, seconds):
        self._now = seconds
        await asyncio.sleep(0)
        await self._lane._fill()
        await asyncio.sleep(0)
        return len(self._lane.in_flight)


@pytest.mark.parametrize(
    ("first_to_end", "answered", "in_flight"),
    [(-1, True, CAPACITY + 4), (0, True, 4), (-1, False, 5)],
    ids=["hung", "slow", "needed no server"],
)
def test_calls_that_hang_give_up_their_places_and_slow_ones_do_not(first_to_end, answered, in_flight, monkeypatch):
    async def scenario():
        lane = Busy(monkeypatch, CAPACITY, answered)
        assert [await lane.in_flight_at(seconds) for seconds in (0, 9, 11, 15, 30)] == [3, 3, 4, 4, 5]
        lane.calls[first_to_end].set()
        assert await lane.in_flight_at(31) == in_flight

    asyncio.run(scenario())


def test_a_wide_lane_that_is_stuck_tries_again_soon(monkeypatch):
    async def scenario():
        lane = Busy(monkeypatch, 200)
        assert [await lane.in_flight_at(seconds) for seconds in (0, 9, 11, 11.5, 12.5)] == [200, 200, 201, 201, 202]

    asyncio.run(scenario())
