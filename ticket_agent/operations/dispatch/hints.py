"""A Celery message says only "look at this lane now". Losing one costs a second, until the next sweep."""

import logging
import threading
import time
from typing import Literal

from celery import Celery

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings

log = logging.getLogger(__name__)

LaneName = Literal["messages", "decisions", "outbox", "mail", "forks", "backtests"]
LOOK = "ticket_agent.look"
# One hint covers everything committed before it, so a busy web process sends few.
LEAST_GAP = 0.025


def celery_app(settings: Settings) -> Celery:
    if not settings.redis_url:
        raise Refusal("Set TICKET_AGENT_REDIS_URL, or start everything with `ticket-agent up`.")
    app = Celery("ticket_agent", set_as_current=False)
    app.conf.update(
        broker_url=settings.redis_url,
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2},
        broker_connection_max_retries=None,
        task_default_queue="ticket-agent",
        task_ignore_result=True,
        task_publish_retry=False,
    )
    return app


class Hints:
    """Publishes from a thread of its own: a slow or absent broker never delays an answer."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._lanes: set[LaneName] = set()
        self._wanted = threading.Event()
        threading.Thread(target=self._publish, name="hints", daemon=True).start()

    def send(self, lane: LaneName) -> None:
        self._lanes.add(lane)
        self._wanted.set()

    def _publish(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                while self._lanes:
                    self._app.send_task(LOOK, [self._lanes.pop()])
            except Exception as error:
                log.warning("The broker is away (%s); workers find the work by themselves", type(error).__name__)
                time.sleep(5)
            time.sleep(LEAST_GAP)
