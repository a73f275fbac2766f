"""The connection to Redis, and sending tasks through it."""

import logging
import math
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
# Redis counts as away once it has not answered for this long, which is well before its connection times out.
PATIENCE_SECONDS = 0.5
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
        task_default_exchange="ticket-agent",
        task_default_queue=QUEUE_PREFIX + "background",
        task_routes={task.value: {"queue": QUEUE_PREFIX + task.queue} for task in Task},
        task_ignore_result=True,
        task_publish_retry=False,
    )
    return app


class TaskSender:
    """Sends tasks from a thread of its own, so that a slow or absent Redis never delays the caller.

    A task that cannot be sent goes to `unsent`. The web process drops it, because each worker looks for due rows.
    """

    def __init__(self, app: Celery, unsent: Callable[[Task], None] = lambda _: None) -> None:
        self._app, self._unsent = app, unsent
        self._waiting: set[Task] = set()
        self._wanted = threading.Event()
        # Redis counts as away from this time on. Each task that it accepts moves the time back to infinity.
        self._away_from = math.inf
        threading.Thread(target=self._send_waiting, name="task sender", daemon=True).start()

    def send(self, task: Task) -> None:
        if time.monotonic() > self._away_from:
            self._unsent(task)
        # It is sent even then, to find out when Redis is back. A task that runs twice does no harm.
        self._waiting.add(task)
        self._wanted.set()

    def _send_waiting(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            while self._waiting:
                self._publish(self._waiting.pop())
            time.sleep(PAUSE_SECONDS)

    def _publish(self, task: Task) -> None:
        self._away_from = min(self._away_from, time.monotonic() + PATIENCE_SECONDS)
        try:
            self._app.send_task(task.value)
            self._away_from = math.inf
        except Exception as error:
            log.warning("Redis is away (%s), so workers start their tasks without it", type(error).__name__)
            self._away_from = 0
            self._unsent(task)
            time.sleep(RETRY_SECONDS)
