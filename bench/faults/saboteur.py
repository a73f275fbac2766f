"""The faults. Nothing here mends anything but a freeze: bringing the dead back is the job of `up`."""

import asyncio
import random
import shutil
import signal
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psutil
import redis

from ticket_agent.operations.stack.processes import stop_processes

RETRY_SECONDS = 0.1
# A freeze lasts this many leases: by default, also past the end of its locks and its idle transactions.
FREEZE_LEASES = 1.7


class Fault(NamedTuple):
    kind: str
    struck_at: float


def schedule(kinds, count, seconds, seed):
    """Pairs of a delay and a kind. The kinds come in shuffled rounds, each fault anywhere in its share of the time."""
    chance, order = random.Random(f"faults {seed}"), []
    while len(order) < count:
        order += chance.sample(kinds, len(kinds))
    return [((number + chance.random()) * seconds / count, kind) for number, kind in enumerate(order[:count])]


class Saboteur:
    def __init__(self, installation, stand_ins, outage_seconds, seed):
        self.struck = []
        self._installation, self._settings, self._stand_ins = installation, installation.settings, stand_ins
        self._outage_seconds, self._seed = outage_seconds, seed
        self._chance = random.Random(f"victims {seed}")
        # Halted by one fault, and so no victim for another.
        self._taken = set()
        # Faults of different kinds overlap. Two of one kind would only be one longer fault.
        self._one_at_a_time = defaultdict(asyncio.Lock)
        # Each is given a function to call at the moment when it has taken hold.
        self._kinds = {
            "worker killed": partial(self._kill, "worker"),
            "worker frozen": self._freeze_worker,
            "web killed": partial(self._kill, "web"),
            "Redis emptied": self._empty_redis,
            "Redis killed": partial(self._kill, "valkey"),
            "Postgres killed": partial(self._kill, "postgres"),
            "Chroma wiped": self._wipe_chroma,
            **{
                f"{part} {trouble}": partial(self._trouble, part, trouble)
                for part in ("model", "receiver")
                for trouble in ("hangs", "fails")
            },
        }

    async def strike(self, count, seconds):
        async with asyncio.TaskGroup() as faults:
            for delay, kind in schedule(list(self._kinds), count, seconds, self._seed):
                faults.create_task(self._strike(delay, kind))

    async def _strike(self, delay, kind):
        await asyncio.sleep(delay)
        async with self._one_at_a_time[kind]:
            await self._kinds[kind](lambda: self.struck.append(Fault(kind, time.monotonic())))

    async def _stop(self, role):
        """Halts one of the installation's own processes, waiting for one if none is there, and returns it."""
        while True:
            if pids := [pid for pid in self._installation.pids(role) if pid not in self._taken]:
                with suppress(psutil.NoSuchProcess):
                    process = psutil.Process(self._chance.choice(pids))
                    process.suspend()
                    self._taken.add(process.pid)
                    return process
            await asyncio.sleep(RETRY_SECONDS)

    async def _end(self, process):
        """kill -9, of its children too."""
        await asyncio.to_thread(stop_processes, [(process, signal.SIGKILL)], patience=0)
        self._taken.remove(process.pid)

    async def _kill(self, role, has_struck):
        process = await self._stop(role)
        has_struck()
        await self._end(process)

    async def _wipe_chroma(self, has_struck):
        # Halted first, so that the folder is gone before `up` starts another.
        process = await self._stop("chroma")
        has_struck()
        await asyncio.to_thread(shutil.rmtree, self._installation.home / "chroma")
        await self._end(process)

    async def _freeze_worker(self, has_struck):
        process = await self._stop("worker")
        has_struck()
        try:
            await asyncio.sleep(self._settings.lease_seconds * FREEZE_LEASES)
        finally:
            self._taken.remove(process.pid)
            process.resume()

    async def _empty_redis(self, has_struck):
        with redis.Redis.from_url(self._settings.redis_url) as client:
            while True:
                with suppress(redis.ConnectionError):
                    await asyncio.to_thread(client.flushall)
                    break
                await asyncio.sleep(RETRY_SECONDS)
        has_struck()

    async def _trouble(self, part, trouble, has_struck):
        """Counts from the first request that it spoils, since an outage that nothing met would prove nothing."""
        async with self._one_at_a_time[part]:
            with self._stand_ins.troubled(part, trouble) as met:
                await met.wait()
                has_struck()
                await asyncio.sleep(self._outage_seconds)
