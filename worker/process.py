"""The threads of a worker besides Celery's own: the event loop that does the work, the schedule, and the stop."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import uvloop
from celery import Celery, beat, schedules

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

# How long a stop waits for the work, and then for Celery. Together they stay below a supervisor's 15 s.
WORK_STOP_SECONDS, CELERY_STOP_SECONDS = 10, 2


class Process:
    def __init__(self, settings: Settings, app: Celery) -> None:
        self._settings, self._app = settings, app
        # Done once the models are loaded. A stop that comes first cancels it.
        self._runtime: Future[Runtime] = Future()
        self._stop_requests: SimpleQueue[int] = SimpleQueue()
        self.work_stopped = threading.Event()
        self.is_connected = False

    def start(self, queues: Collection[Queue]) -> None:
        """Returns once the models are loaded. Until then Celery must not take tasks that a ready worker could do."""
        self._queues, self._sender = queues, TaskSender(self._app, unsent=self._run_without_redis)
        self._loop = uvloop.new_event_loop()
        _start_thread("event loop", self._serve)
        _start_thread("stop", self._stop_when_asked)
        with suppress(CancelledError):
            self._runtime.result()

    def run(self, task: Task) -> int | None:
        """Runs a task on the event loop, while Celery's thread waits for it."""
        try:
            return self._submit(task).result()
        except CancelledError:
            raise TaskFailed("its worker stopped") from None

    def ask_to_stop(self, exit_code: int) -> None:
        """Is safe to call from a signal handler, and more than once."""
        self._stop_requests.put(exit_code)

    def _serve(self) -> None:
        runtime = self._loop.run_until_complete(self._load())
        if self._runtime.set_running_or_notify_cancel():
            periods = {task: chore.every_seconds for task, chore in runtime.chores.items()}
            self._schedule = chore_schedule(self._app, periods, self._send)
            self._runtime.set_result(runtime)
            _start_thread("schedule", self._schedule.start)
            self._loop.run_forever()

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

    def _stop_when_asked(self) -> None:
        exit_code = self._stop_requests.get()
        if not self._runtime.cancel():
            runtime = self._runtime.result()
            self._schedule.stop()
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(runtime.stop(), self._loop).result(WORK_STOP_SECONDS)
        self.work_stopped.set()
        # Celery normally ends the process now. It would wait without limit for a frozen Redis, or for a task's thread.
        time.sleep(CELERY_STOP_SECONDS)
        os._exit(exit_code)

    def _send(self, task: Task) -> None:
        if self.is_connected or task.queue not in self._queues:
            self._sender.send(task)
        else:
            self._run_without_redis(task)

    def _run_without_redis(self, task: Task) -> None:
        """While Redis is away, a worker starts the tasks of its own queues itself, so that no customer waits for it."""
        if task.queue in self._queues:
            self._submit(task)

    def _submit(self, task: Task) -> Future[int | None]:
        return asyncio.run_coroutine_threadsafe(self._runtime.result().run(task), self._loop)


def chore_schedule(app: Celery, periods: Mapping[Task, float], send: Callable[[Task], None]) -> beat.Service:
    """Celery's beat, which sends each task at once and then after each period, given in seconds."""

    def now() -> datetime:
        # With the wall clock, setting the host's time back by an hour would stop every chore for an hour.
        return datetime.fromtimestamp(time.monotonic(), UTC)

    class Scheduler(beat.Scheduler):  # type: ignore[misc]
        # Celery's own producer would block the schedule for as long as Redis is away.
        producer = None

        def setup_schedule(self) -> None:
            for task, seconds in periods.items():
                every = schedules.schedule(seconds, nowfun=now)
                # Each is due at once. A worker that restarts often would otherwise never reach an hourly chore.
                self.add(name=task, task=task, schedule=every, last_run_at=now() - timedelta(seconds=seconds))

        def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
            send(entry.task)

    return beat.Service(app, max_interval=1, scheduler_cls=Scheduler, remote_control=False)


def _start_thread(name: str, target: Callable[[], None]) -> None:
    def run() -> None:
        try:
            target()
        except BaseException as error:
            # A worker without one of these threads would look healthy and not work. Let the supervisor start another.
            log_failure(log, "The worker cannot go on", error)
            os._exit(1)

    threading.Thread(target=run, name=name, daemon=True).start()
