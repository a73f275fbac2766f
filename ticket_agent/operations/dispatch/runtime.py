"""What the tasks of one worker process share: an event loop, the loaded models, and the leases on claimed rows.

A task's thread only waits. Its rows run as coroutines on the loop, so a ticket that waits for the chat model costs no
thread, and rows of different tasks share their round trips to Postgres and Chroma.
"""

import asyncio
import gc
import logging
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement

from ticket_agent.assistant.checks.extensions import require_installed_checks
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.settings import Queue, Settings
from ticket_agent.base.text.encoder import Encoder, load_encoder
from ticket_agent.channels.delivery import Deliverer
from ticket_agent.channels.registry import dropping_repeats, on_mail_queue
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.operations.dispatch import presence
from ticket_agent.operations.dispatch.batches import Batches, Capacity, Claimed, Finished
from ticket_agent.operations.dispatch.chores import chores_of
from ticket_agent.operations.dispatch.due_work import BY_MAIL, NOT_BY_MAIL, ROWS, tasks_with_due_rows
from ticket_agent.operations.dispatch.tasks import ENCODING_QUEUES, Task, TaskFailed
from ticket_agent.storage import leases
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.runs import Run, RunQueue
from ticket_agent.tickets.outbox.attempts import Delivery
from ticket_agent.tickets.outbox.claims import claim_deliveries
from ticket_agent.workflow.graph.context import ResourceCache
from ticket_agent.workflow.replay.backtests.runner import BacktestRunner
from ticket_agent.workflow.replay.forks.runner import ForkRunner
from ticket_agent.workflow.runs.claims import Claim, claim_runs, hand_back
from ticket_agent.workflow.runs.runner import Runner

log = logging.getLogger(__name__)

DRAIN_SECONDS = 8
SWEEP_SECONDS = 1
# A call that has taken this long may be hanging.
SLOW_MODEL_SECONDS, SLOW_RECEIVER_SECONDS = 10, 2


class Runtime:
    """Create it inside the event loop that will run it."""

    def __init__(
        self, settings: Settings, database: Database, queues: Collection[Queue], send: Callable[[Task], None]
    ) -> None:
        self._id, self._loop = uuid4(), asyncio.get_running_loop()
        self._settings, self._database, self._queues, self._send = settings, database, queues, send
        require_installed_checks(database)
        self._mail_channels = on_mail_queue()
        self._clients = AsyncExitStack()
        self._resources: ResourceCache | None = None
        self._batches: dict[Task, Batches[Any]] = {}
        encoder, index = load_encoder(settings) if ENCODING_QUEUES & {*queues} else None, ChromaIndex(settings)
        if encoder:
            self._add_graph_tasks(encoder, index)
        self._add_delivery_tasks()
        self.chores = chores_of(queues, settings, database, encoder, index)

    async def start(self) -> None:
        # Enough threads that no claim, commit or search waits for another's.
        self._loop.set_default_executor(ThreadPoolExecutor(32))
        if self._resources:
            await self._resources.at_least(0)
        # These are not Celery tasks, because they must run in every worker, and go on while Redis is away.
        self._repeating = [
            asyncio.create_task(_repeat(self._sweep, SWEEP_SECONDS)),
            asyncio.create_task(_repeat(self._renew_leases, min(self._settings.lease_seconds / 4, 5))),
            asyncio.create_task(_repeat(self._database.end_stalled_sessions, 3)),
            # The collector counts objects, not bytes, and one small cycle can hold an old snapshot of every article.
            asyncio.create_task(_repeat(gc.collect, 20)),
        ]

    async def run(self, task: Task) -> int | None:
        """Does a task. A batch task returns how many rows it worked on."""
        try:
            if batches := self._batches.get(task):
                return await batches.run()
            # Another worker on this queue may have a mailbox in its settings while this one has none.
            if chore := self.chores.get(task):
                await chore.run()
            return None
        except TaskFailed:
            raise
        except Exception as error:
            log_failure(log, f"The task {task} failed", error)
            cause = describe_error(error)
        # Raised out here so that Celery cannot reach the original error, whose message may quote a customer.
        raise TaskFailed(cause)

    async def stop(self) -> None:
        """Lets claimed rows finish for a few seconds, and gives unfinished runs back for another worker."""
        for batches in self._batches.values():
            await batches.close()
        if working := [one for batches in self._batches.values() for one in batches.in_flight.values()]:
            await asyncio.wait(working, timeout=DRAIN_SECONDS)
        runs = [lease for task, its in self._batches.items() if ROWS[task].table is Run for lease in its.in_flight]
        # This includes the chores. One such as training is safe to cut short, and may take minutes.
        for one in asyncio.all_tasks() - {asyncio.current_task()}:
            one.cancel()
        try:
            with self._database.transaction() as session:
                hand_back(session, runs)
                presence.report_gone(session, self._id)
        except Exception as error:
            log_failure(log, "Unfinished runs return when their leases end", error)
        await self._clients.aclose()

    def _add[Work: Claimed](
        self,
        task: Task,
        claim: Callable[[int], Sequence[Work]],
        handle: Callable[[Work], Awaitable[Finished]],
        capacity: Capacity,
    ) -> None:
        if task.queue in self._queues:
            self._batches[task] = Batches(claim, handle, capacity, partial(self._send, task))

    def _add_graph_tasks(self, encoder: Encoder, index: ChromaIndex) -> None:
        settings, database, drafter = self._settings, self._database, Drafter(self._settings)
        resources = self._resources = ResourceCache(settings, database, encoder, index, drafter)
        # Each has its own runner, so that a decision's commit does not wait behind those of a backlog.
        tickets, decisions = (partial(self._run_graph, Runner(database, settings, resources)) for _ in range(2))
        live = Capacity(settings.runs_in_flight, SLOW_MODEL_SECONDS)
        self._add(Task.RUN_TICKETS, partial(self._claim_runs, "tickets"), tickets, live)
        self._add(Task.RUN_DECISIONS, partial(self._claim_runs, "decisions"), decisions, Capacity(64))
        forks, backtests = ForkRunner(database, settings, resources), BacktestRunner(database, settings, resources)
        self._add(Task.RUN_FORKS, forks.claim, partial(_replay, forks.run), Capacity(16))
        # Few places, so that a backtest leaves the processor and the model's rate limit to live tickets.
        self._add(Task.RUN_BACKTESTS, backtests.claim, partial(_replay, backtests.run), Capacity(16))
        self._clients.push_async_callback(drafter.close)
        self._clients.push_async_callback(backtests.close)

    def _add_delivery_tasks(self) -> None:
        deliverer = Deliverer(self._database, self._settings)
        deliver, posts = partial(_deliver, deliverer), Capacity(64, SLOW_RECEIVER_SECONDS)
        self._add(Task.DELIVER, partial(self._claim_deliveries, Task.DELIVER, NOT_BY_MAIL), deliver, posts)
        # Mail servers allow few connections. A claimed mail that waited for one would be past its last check.
        self._add(Task.SEND_MAIL, partial(self._claim_deliveries, Task.SEND_MAIL, BY_MAIL), deliver, Capacity(1))
        self._clients.push_async_callback(deliverer.close)

    async def _run_graph(self, runner: Runner, claim: Claim) -> Finished:
        result = await runner.run(claim)
        if result.queued_a_reply:
            self._send(Task.SEND_MAIL if claim.ticket.channel in self._mail_channels else Task.DELIVER)
        return Finished(result.error, result.model_answered)

    def _claim_runs(self, queue: RunQueue, limit: int) -> list[Claim]:
        with self._database.transaction() as session:
            return claim_runs(session, queue, limit, self._settings.lease_seconds)

    def _claim_deliveries(self, task: Task, which: ColumnElement[bool], limit: int) -> list[Delivery]:
        with self._database.transaction() as session:
            deliveries, stopped_some = claim_deliveries(
                session, which, limit, self._settings.lease_seconds, dropping_repeats()
            )
        if stopped_some:
            # More may be due behind them, and a run takes each stopped reply back to review.
            self._send(task)
            self._send(Task.RUN_DECISIONS)
        return deliveries

    def _sweep(self) -> None:
        """Sends a task wherever rows are due: replies whose wait has ended, retries, and work that was left behind."""
        with self._database.reading() as session:
            for task in tasks_with_due_rows(session):
                if task in self._batches:
                    self._send(task)

    def _renew_leases(self) -> None:
        with self._database.transaction() as session:
            for task, batches in self._batches.items():
                if held := [*batches.in_flight]:
                    leases.renew(session, ROWS[task].table, held, self._settings.lease_seconds)
            presence.report_alive(session, self._id, socket.gethostname(), self._queues)


async def _deliver(deliverer: Deliverer, delivery: Delivery) -> Finished:
    # The cause is left out, because a mail server's refusal may quote the mail.
    return Finished(server_answered=True) if await deliverer.deliver(delivery) else Finished("not delivered")


async def _replay[Work](run: Callable[[Work], Awaitable[str | None]], work: Work) -> Finished:
    return Finished(await run(work))


async def _repeat(do: Callable[[], object], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(do)
        except Exception as error:
            log_failure(log, f"The worker's {do.__name__.strip('_')} failed", error)
        await asyncio.sleep(seconds)
