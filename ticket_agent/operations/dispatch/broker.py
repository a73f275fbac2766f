"""The connection to Redis, and sending tasks through it."""

import logging
import socket
import threading
import time
from collections.abc import Callable

from celery import Celery

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import QUEUES, Settings
from ticket_agent.operations.dispatch.tasks import QUEUE_PREFIX, Task

log = logging.getLogger(__name__)

# One task finds every row that was committed before it started, so a busy process needs to send only a few.
PAUSE_SECONDS = 0.025
RETRY_SECONDS = 5
# macOS has its own name for this option.
_KEEP_IDLE = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None)


def celery_app(settings: Settings) -> Celery:
    if not settings.redis_url:
        raise Refusal("Set TICKET_AGENT_REDIS_URL, or start everything with `ticket-agent up`.")
    app = Celery("ticket_agent", set_as_current=False)
    app.conf.update(
        broker_url=settings.redis_url,
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            # A worker that waits for a message sends nothing, so only these probes show that Redis's host has gone.
            "socket_keepalive": True,
            "socket_keepalive_options": {socket.TCP_KEEPINTVL: 3, socket.TCP_KEEPCNT: 3, _KEEP_IDLE: 5},
        },
        broker_connection_max_retries=None,
        task_queues={QUEUE_PREFIX + queue: {"routing_key": QUEUE_PREFIX + queue} for queue in QUEUES},
        task_default_queue=QUEUE_PREFIX + "background",
        task_routes={task.value: {"queue": QUEUE_PREFIX + task.queue} for task in Task},
        task_ignore_result=True,
        task_publish_retry=False,
    )
    return app


class TaskSender:
    """Sends tasks from a thread of its own, so that a slow or absent Redis never delays the caller.

    A task that cannot be sent goes to `unsent`. The web process drops it, because the workers' schedule finds the rows.
    """

    def __init__(self, app: Celery, unsent: Callable[[Task], None] = lambda _: None) -> None:
        self._app, self._unsent = app, unsent
        self._waiting: set[Task] = set()
        self._wanted = threading.Event()
        self._failed_until = 0.0
        threading.Thread(target=self._send_waiting, name="task sender", daemon=True).start()

    def send(self, task: Task) -> None:
        self._waiting.add(task)
        self._wanted.set()

    def _send_waiting(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            while self._waiting:
                if not self._publish(task := self._waiting.pop()):
                    self._unsent(task)
            time.sleep(PAUSE_SECONDS)

    def _publish(self, task: Task) -> bool:
        if time.monotonic() < self._failed_until:
            return False
        try:
            self._app.send_task(task.value)
        except Exception as error:
            log.warning("Redis is away (%s), so workers start their tasks without it", type(error).__name__)
            self._failed_until = time.monotonic() + RETRY_SECONDS
            return False
        return True
