"""One event loop a worker process: a ticket that waits for the model costs a coroutine, not a thread."""

import asyncio
import logging
import math
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, true

from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.base.logs import log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.channels.delivery import Deliverer
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.operations.dispatch import presence
from ticket_agent.operations.dispatch.chores import Chore, shared_chores
from ticket_agent.operations.dispatch.hints import LaneName
from ticket_agent.operations.dispatch.lane import Lane
from ticket_agent.storage import leases
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import BacktestCase, Fork
from ticket_agent.storage.models.runs import Run
from ticket_agent.storage.values.decisions import RunLane
from ticket_agent.tickets.outbox.attempts import Delivery
from ticket_agent.tickets.outbox.claims import claim_deliveries
from ticket_agent.workflow.graph.assistant import CurrentAssistant
from ticket_agent.workflow.replay.backtests.runner import BacktestRunner
from ticket_agent.workflow.replay.fork_runner import ForkRunner
from ticket_agent.workflow.runs.claims import Claim, claim_runs, hand_back
from ticket_agent.workflow.runs.runner import Runner

log = logging.getLogger(__name__)

DRAIN_SECONDS = 8
# A call that has taken this long may be hanging.
SLOW_MODEL_SECONDS, SLOW_RECEIVER_SECONDS = 10, 2


class Engine:
    """Create it inside the loop that will run it."""

    def __init__(self, settings: Settings, database: Database, encoder: Encoder) -> None:
        self._id, self._loop = uuid4(), asyncio.get_running_loop()
        self._settings, self._database = settings, database
        index = ChromaIndex(settings)
        self._drafter = Drafter(settings)
        self._assistant = CurrentAssistant(settings, database, encoder, index, self._drafter)
        self._courier = Deliverer(database, settings)
        self._backtests = BacktestRunner(database, settings, self._assistant)
        self._lanes = self._make_lanes()
        heartbeat = Chore("Renewing leases", self._heartbeat, min(settings.lease_seconds / 4, 5))
        self._chores = [heartbeat, *shared_chores(settings, database, encoder, index)]
        self._stopping = asyncio.Event()

    def wake(self, *names: LaneName) -> None:
        for name in names:
            if name in self._lanes:
                self._lanes[name].wake()

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        # Enough threads that no lane, batch or chore waits for another's.
        self._loop.set_default_executor(ThreadPoolExecutor(32))
        await self._assistant.at_least(0)
        lanes = [asyncio.create_task(lane.run()) for lane in self._lanes.values()]
        chores = [asyncio.create_task(chore.repeat()) for chore in self._chores]
        await self._stopping.wait()
        await self._drain(lanes)
        for chore in chores:
            chore.cancel()
        for part in (self._drafter, self._courier, self._backtests):
            await part.close()

    def _make_lanes(self) -> dict[LaneName, Lane[Any]]:
        forks, deliver = ForkRunner(self._database, self._settings, self._assistant), self._courier.deliver
        by_mail = OutboxItem.channel == "email"
        lanes: dict[LaneName, Lane[Any]] = {
            "messages": self._run_lane("messages", self._settings.runs_in_flight, SLOW_MODEL_SECONDS),
            "decisions": self._run_lane("decisions", 64),
            "outbox": Lane(
                OutboxItem,
                partial(self._claim_due, ~by_mail if self._settings.smtp_url else true()),
                deliver,
                64,
                SLOW_RECEIVER_SECONDS,
            ),
            "forks": Lane(Fork, forks.claim, forks.run, 16),
            # Few, so that a backtest leaves the processor and the model's rate limit to live tickets.
            "backtests": Lane(BacktestCase, self._backtests.claim, self._backtests.run, 16),
        }
        if self._settings.smtp_url:
            # Mail servers allow few connections. A claimed mail that waited for one would be past its last check.
            lanes["mail"] = Lane(OutboxItem, partial(self._claim_due, by_mail), deliver, 1)
        return lanes

    def _run_lane(self, name: RunLane, capacity: int, stuck_seconds: float = math.inf) -> Lane[Claim]:
        # A runner each, so that a decision's commit does not queue behind those of a backlog.
        runner = Runner(self._database, self._settings, self._assistant)
        return Lane(Run, partial(self._claim_runs, name), partial(self._run, runner), capacity, stuck_seconds)

    async def _drain(self, lanes: list[asyncio.Task[None]]) -> None:
        for lane in self._lanes.values():
            lane.close()
        await asyncio.wait(lanes)
        if tasks := [task for lane in self._lanes.values() for task in lane.in_flight.values()]:
            await asyncio.wait(tasks, timeout=DRAIN_SECONDS)
        unfinished = [lease for lane in self._lanes.values() if lane.table is Run for lease in lane.in_flight]
        for task in tasks:
            task.cancel()
        try:
            with self._database.transaction() as session:
                hand_back(session, unfinished)
                presence.report_gone(session, self._id)
        except Exception as error:
            log_failure(log, "Unfinished runs return when their leases end", error)

    async def _run(self, runner: Runner, claim: Claim) -> bool:
        ran = await runner.run(claim)
        if ran.queued_a_reply:
            self.wake("outbox", "mail")
        return ran.model_answered

    def _claim_runs(self, lane: RunLane, limit: int) -> list[Claim]:
        with self._database.transaction() as session:
            return claim_runs(session, lane, limit, self._settings.lease_seconds)

    def _claim_due(self, which: ColumnElement[bool], limit: int) -> list[Delivery]:
        with self._database.transaction() as session:
            deliveries, stopped_some = claim_deliveries(session, which, limit, self._settings.lease_seconds)
        if stopped_some:
            self._loop.call_soon_threadsafe(self.wake, "outbox", "mail", "decisions")
        return deliveries

    def _heartbeat(self) -> None:
        with self._database.transaction() as session:
            for lane in self._lanes.values():
                if held := [*lane.in_flight]:
                    leases.renew(session, lane.table, held, self._settings.lease_seconds)
            presence.report_alive(session, self._id, socket.gethostname())
