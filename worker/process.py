"""The threads of a worker besides Celery's own: the event loop that does the work, and the schedule."""

import asyncio
import logging
import os
import threading
from collections.abc import Collection
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import uvloop
from celery import Celery, beat

from ticket_agent.base.garbage_collection import tune_garbage_collector
from ticket_agent.base.logs import log_failure
from ticket_agent.base.settings import Queue, Settings
from ticket_agent.operations.dispatch.broker import TaskSender
from ticket_agent.operations.dispatch.tasks import Task, TaskFailed
from ticket_agent.storage.database import ANSWER_SECONDS, Database
from ticket_agent.storage.schema import wait_until_usable

if TYPE_CHECKING:
    from ticket_agent.operations.dispatch.runtime import Runtime

log = logging.getLogger(__name__)

SWEEP, SWEEP_SECONDS = "sweep", 1
STOP_SECONDS = 10


class Process:
    def __init__(self, settings: Settings, app: Celery) -> None:
        self._settings, self._app = settings, app
        self._runtime: Future[Runtime] = Future()
        self._running: set[Future[int | None]] = set()
        self.is_connected = False

    def start(self, queues: Collection[Queue]) -> None:
        """Returns at once, so that Celery's main thread goes on to watch Redis and signals."""
        self._queues, self._sender = queues, TaskSender(self._app, unsent=self._run_without_redis)
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._serve, name="event loop", daemon=True).start()

    def run(self, task: Task) -> int | None:
        """Runs a task on the event loop, while Celery's thread waits for it."""
        self._running.add(running := asyncio.run_coroutine_threadsafe(self._runtime.result().run(task), self._loop))
        try:
            return running.result()
        except CancelledError:
            raise TaskFailed("its worker stopped") from None
        finally:
            self._running.discard(running)

    def stop(self) -> None:
        if not self._runtime.cancel():
            self._schedule.stop()
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._runtime.result().stop(), self._loop).result(STOP_SECONDS)
        # Celery waits for its threads next. A chore such as training is safe to cut short, and may take minutes.
        for running in [*self._running]:
            running.cancel()

    def _serve(self) -> None:
        try:
            runtime = self._loop.run_until_complete(self._load())
            self._schedule = self._make_schedule(runtime)
            self._runtime.set_result(runtime)
            threading.Thread(target=self._schedule.start, name="schedule", daemon=True).start()
            self._loop.run_forever()
        except BaseException as error:
            # A worker without its loop would look healthy and do nothing. Let the supervisor start another.
            log_failure(log, "The worker cannot go on", error)
            os._exit(1)

    async def _load(self) -> Runtime:
        # Imported here, so that `celery inspect` and Flower do not load the graph and its libraries.
        from ticket_agent.operations.dispatch.runtime import Runtime
        from ticket_agent.operations.health.extensions import log_extension_warnings

        log_extension_warnings()
        database = Database(self._settings, ANSWER_SECONDS)
        wait_until_usable(database)
        runtime = Runtime(self._settings, database, self._queues, self._send)
        await runtime.start()
        tune_garbage_collector()
        return runtime

    def _make_schedule(self, runtime: Runtime) -> beat.Service:
        """Celery's beat, with this worker's chores and a sweep that sends a task wherever rows are due."""
        send = self._send

        class Scheduler(beat.Scheduler):  # type: ignore[misc]
            # Celery's own producer would block the schedule for as long as Redis is away.
            producer = None

            def setup_schedule(self) -> None:
                periods = {SWEEP: SWEEP_SECONDS} | {task: one.every_seconds for task, one in runtime.chores.items()}
                # Each is due at once. A worker that restarts often would otherwise never reach an hourly chore.
                never = datetime.fromtimestamp(0, UTC)
                for name, seconds in periods.items():
                    self.add(name=name, task=name, schedule=float(seconds), last_run_at=never)

            def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
                try:
                    runtime.send_for_due_rows() if entry.task == SWEEP else send(entry.task)
                except Exception as error:
                    log_failure(log, "Could not look for work", error)

        return beat.Service(self._app, max_interval=SWEEP_SECONDS, scheduler_cls=Scheduler, remote_control=False)

    def _send(self, task: Task) -> None:
        if self.is_connected or task.queue not in self._queues:
            self._sender.send(task)
        else:
            self._run_without_redis(task)

    def _run_without_redis(self, task: Task) -> None:
        """While Redis is away, a worker starts the tasks of its own queues itself, so that no customer waits for it."""
        if task.queue in self._queues:
            asyncio.run_coroutine_threadsafe(self._runtime.result().run(task), self._loop)
