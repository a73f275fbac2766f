import asyncio
from types import SimpleNamespace
from uuid import uuid4

import pytest

from ticket_agent.engine import lane as lanes
from ticket_agent.runs.models import Run

CAPACITY, STUCK_SECONDS = 3, 10


@pytest.mark.parametrize(
    ("first_to_end", "answered", "in_flight"),
    [(-1, True, CAPACITY + 4), (0, True, 4), (-1, False, 5)],
    ids=["hung", "slow", "needed no server"],
)
def test_calls_that_hang_give_up_their_places_and_slow_ones_do_not(first_to_end, answered, in_flight, monkeypatch):
    clock, calls = SimpleNamespace(now=0), []
    monkeypatch.setattr(lanes, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def call(_work):
        calls.append(ended := asyncio.Event())
        await ended.wait()
        return answered

    lane = lanes.Lane(
        Run, lambda room: [SimpleNamespace(lease=uuid4()) for _ in range(room)], call, CAPACITY, STUCK_SECONDS
    )

    async def in_flight_at(seconds):
        clock.now = seconds
        await asyncio.sleep(0)
        await lane._fill()
        await asyncio.sleep(0)
        return len(lane.in_flight)

    async def scenario():
        assert [await in_flight_at(seconds) for seconds in (0, 9, 11, 30)] == [3, 3, 4, 5]
        calls[first_to_end].set()
        assert await in_flight_at(31) == in_flight

    asyncio.run(scenario())
