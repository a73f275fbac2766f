"""One event loop a worker process: a ticket that waits for the model costs a coroutine, not a thread."""

import asyncio
import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from uuid import uuid4

from ticket_agent.autonomy.certifying import Certifier
from ticket_agent.channels.email.polling import Poller
from ticket_agent.channels.interface import Delivery
from ticket_agent.desk.deadlines import keep_time
from ticket_agent.drafting.drafter import Drafter
from ticket_agent.engine.hints import LaneName
from ticket_agent.engine.lane import Lane
from ticket_agent.graph.assistant import CurrentAssistant
from ticket_agent.insights.clustering import GapFinder
from ticket_agent.knowledge.index import ChromaIndex, upkeep
from ticket_agent.logs import log_failure
from ticket_agent.outbox.courier import Courier
from ticket_agent.outbox.dispatch import claim_deliveries
from ticket_agent.outbox.models import OutboxItem
from ticket_agent.replay.backtest_runner import BacktestRunner
from ticket_agent.replay.fork_runner import ForkRunner
from ticket_agent.replay.models import BacktestCase, Fork
from ticket_agent.runs import presence
from ticket_agent.runs.claims import Claim, claim_runs, hand_back
from ticket_agent.runs.models import Run
from ticket_agent.runs.orders import RunLane
from ticket_agent.runs.runner import Runner
from ticket_agent.settings import Settings
from ticket_agent.storage import leases
from ticket_agent.storage.database import Database
from ticket_agent.text.encoder import Encoder
from ticket_agent.triage.training import train_if_stale

log = logging.getLogger(__name__)

DECISIONS_IN_FLIGHT = 64
DELIVERIES_IN_FLIGHT = 64
FORKS_IN_FLIGHT = 16
# Few, so that a backtest leaves the processor and the model's rate limit to live tickets.
BACKTESTS_IN_FLIGHT = 16
UPKEEP_SECONDS = 3
DRAIN_SECONDS = 8
TABLES: dict[LaneName, type[leases.Leased]] = {
    "messages": Run,
    "decisions": Run,
    "outbox": OutboxItem,
    "forks": Fork,
    "backtests": BacktestCase,
}


class Engine:
    """Create it inside the loop that will run it."""

    def __init__(self, settings: Settings, database: Database, encoder: Encoder) -> None:
        self._id, self._loop = uuid4(), asyncio.get_running_loop()
        self._settings, self._database, self._encoder = settings, database, encoder
        self._index = ChromaIndex(settings)
        self._drafter = Drafter(settings)
        self._courier = Courier(database, settings)
        self._assistant = CurrentAssistant(settings, database, encoder, self._index, self._drafter)
        self._poller = Poller(database, settings)
        self._stopping = asyncio.Event()
        self._runner = Runner(database, settings, self._assistant)
        self._messages = Lane(partial(self._claim_runs, "messages"), self._run, settings.runs_in_flight)
        self._decisions = Lane(partial(self._claim_runs, "decisions"), self._run, DECISIONS_IN_FLIGHT)
        self._outbox = Lane(self._claim_deliveries, self._courier.deliver, DELIVERIES_IN_FLIGHT)
        forks = ForkRunner(database, settings, self._assistant)
        self._backtests = BacktestRunner(database, settings, self._assistant)
        self._lanes: dict[LaneName, Lane[Any]] = {
            "messages": self._messages,
            "decisions": self._decisions,
            "outbox": self._outbox,
            "forks": Lane(forks.claim, forks.run, FORKS_IN_FLIGHT),
            "backtests": Lane(self._backtests.claim, self._backtests.run, BACKTESTS_IN_FLIGHT),
        }

    def wake(self, lane: LaneName) -> None:
        self._lanes[lane].wake()

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        # Enough threads that no lane, batch or chore waits for another's.
        self._loop.set_default_executor(ThreadPoolExecutor(24))
        await self._assistant.at_least(0)
        lanes = [asyncio.create_task(lane.run()) for lane in self._lanes.values()]
        chores = [
            asyncio.create_task(_repeat(what, chore, seconds))
            for what, chore, seconds in (
                ("Renewing leases", self._heartbeat, min(self._settings.lease_seconds / 4, 5)),
                ("Index upkeep", partial(upkeep, self._database, self._encoder, self._index), UPKEEP_SECONDS),
                ("Keeping deadlines", partial(keep_time, self._database, self._settings), UPKEEP_SECONDS),
                ("Reading the mailbox", self._poller.poll, self._settings.mail_poll_seconds),
                ("Certifying", Certifier(self._database, self._settings, self._encoder.name).renew, UPKEEP_SECONDS),
                ("Grouping knowledge gaps", GapFinder(self._database, self._encoder).regroup, 4 * UPKEEP_SECONDS),
                ("Training", partial(train_if_stale, self._database, self._encoder), UPKEEP_SECONDS),
            )
        ]
        await self._stopping.wait()
        await self._drain(lanes)
        for chore in chores:
            chore.cancel()
        await self._drafter.close()
        await self._courier.close()
        await self._backtests.close()

    async def _drain(self, lanes: list[asyncio.Task[None]]) -> None:
        for lane in self._lanes.values():
            lane.close()
        await asyncio.wait(lanes)
        if tasks := [task for lane in self._lanes.values() for task in lane.in_flight.values()]:
            await asyncio.wait(tasks, timeout=DRAIN_SECONDS)
        unfinished = [*self._messages.in_flight, *self._decisions.in_flight]
        for task in tasks:
            task.cancel()
        try:
            with self._database.transaction() as session:
                hand_back(session, unfinished)
                presence.report_gone(session, self._id)
        except Exception as error:
            log_failure(log, "Unfinished runs return when their leases end", error)

    async def _run(self, claim: Claim) -> None:
        if await self._runner.run(claim):
            self._outbox.wake()

    def _claim_runs(self, lane: RunLane, limit: int) -> list[Claim]:
        with self._database.transaction() as session:
            return claim_runs(session, lane, limit, self._settings.lease_seconds)

    def _claim_deliveries(self, limit: int) -> list[Delivery]:
        with self._database.transaction() as session:
            deliveries, stopped_some = claim_deliveries(session, limit, self._settings.lease_seconds)
        if stopped_some:
            for lane in (self._outbox, self._decisions):
                self._loop.call_soon_threadsafe(lane.wake)
        return deliveries

    def _heartbeat(self) -> None:
        seconds = self._settings.lease_seconds
        with self._database.transaction() as session:
            for name, lane in self._lanes.items():
                if held := [*lane.in_flight]:
                    leases.renew(session, TABLES[name], held, seconds)
            presence.report_alive(session, self._id, socket.gethostname())


async def _repeat(what: str, chore: Callable[[], object], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(chore)
        except Exception as error:
            log_failure(log, f"{what} failed", error)
        await asyncio.sleep(seconds)
