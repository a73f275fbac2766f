"""Registers the tasks with Celery, and starts and stops what they need along with its worker."""

from typing import Any

from celery import Celery, bootsteps, signals
from celery.worker.control import Panel, nok

from ticket_agent.base.logs import configure_logging
from ticket_agent.base.settings import QUEUES, Settings
from ticket_agent.channels.registry import all_secrets
from ticket_agent.operations.dispatch.broker import celery_app
from ticket_agent.operations.dispatch.tasks import QUEUE_PREFIX, Task, TaskFailed
from worker.process import Process


def create_app(settings: Settings) -> Celery:
    app = celery_app(settings)
    app.conf.update(
        worker_pool="threads",
        # Threads are made on demand. At worst every row in flight came in a task of its own, and none may wait.
        worker_concurrency=2 * settings.runs_in_flight + 400,
        worker_prefetch_multiplier=1,
        worker_disable_rate_limits=True,
        # This affects only tasks that are acknowledged late. None is, but Celery warns until it is set.
        worker_cancel_long_running_tasks_on_connection_loss=True,
    )
    process = Process(settings, app)

    class RunProcess(bootsteps.StartStopStep):  # type: ignore[misc]
        # Celery stops its steps in reverse order, so the batches end before the pool waits for their threads.
        requires = ("celery.worker.components:Pool",)

        def start(self, worker: Any) -> None:
            process.start([queue for queue in QUEUES if QUEUE_PREFIX + queue in app.amqp.queues.consume_from])

        def stop(self, worker: Any) -> None:
            process.ask_to_stop(worker.exitcode or 0)
            process.work_stopped.wait()

    class WatchConnection(bootsteps.StartStopStep):  # type: ignore[misc]
        """Celery stops this step when it loses Redis, and starts it again once it is back."""

        requires = ("celery.worker.consumer:Tasks",)

        def start(self, consumer: Any) -> None:
            process.is_connected = True

        def stop(self, consumer: Any) -> None:
            process.is_connected = False

    def register(task: Task) -> None:
        def run() -> int | None:
            return process.run(task)

        app.task(run, name=task.value, throws=(TaskFailed,), shared=False)

    for task in Task:
        register(task)
    app.steps["worker"].add(RunProcess)
    app.steps["consumer"].add(WatchConnection)
    # The stop begins in the signal's handler, because a frozen Redis can keep Celery from ever reaching its steps.
    signals.worker_shutting_down.connect(lambda exitcode, **_: process.ask_to_stop(exitcode), weak=False)
    # A worker loads what its queues need, and reports them to the health checks, only when it starts.
    for command in ("add_consumer", "cancel_consumer"):
        Panel.data[command] = lambda *_, **__: nok("To change a worker's queues, start it again with --queues.")
    signals.setup_logging.connect(lambda **_: configure_logging(all_secrets(settings)), weak=False)
    return app
