"""The Celery app. Its worker hosts the engine, and its one task passes a hint on."""

import asyncio
import logging
import os
import threading
from concurrent.futures import Future
from typing import Any

import uvloop
from celery import Celery, bootsteps

from ticket_agent.base.garbage import collect_seldom
from ticket_agent.base.logs import log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.operations.dispatch.engine import DRAIN_SECONDS, Engine
from ticket_agent.operations.dispatch.hints import LOOK, LaneName, celery_app
from ticket_agent.storage.database import ANSWER_SECONDS, Database
from ticket_agent.storage.schema import wait_until_usable

log = logging.getLogger(__name__)


class EngineThread(threading.Thread):
    """Celery keeps the main thread for the broker and for signals."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(name="engine", daemon=True)
        self._settings = settings
        self._started_engine: Future[tuple[asyncio.AbstractEventLoop, Engine]] = Future()
        self._finished = threading.Event()

    def run(self) -> None:
        try:
            uvloop.run(self._serve())
        except BaseException as error:
            # A worker without its engine would look healthy and do nothing. Let the supervisor start another.
            log_failure(log, "The worker cannot go on", error)
            os._exit(1)

    def wake(self, lane: LaneName) -> None:
        loop, engine = self._started_engine.result()
        loop.call_soon_threadsafe(engine.wake, lane)

    def drain(self) -> None:
        if not self._finished.is_set():
            loop, engine = self._started_engine.result()
            loop.call_soon_threadsafe(engine.stop)
            self._finished.wait(DRAIN_SECONDS + 2)

    async def _serve(self) -> None:
        database, encoder = Database(self._settings, ANSWER_SECONDS), load_encoder(self._settings)
        wait_until_usable(database)
        engine = Engine(self._settings, database, encoder)
        collect_seldom()
        self._started_engine.set_result((asyncio.get_running_loop(), engine))
        await engine.run()
        self._finished.set()


def create_app(settings: Settings) -> Celery:
    app = celery_app(settings)
    app.conf.update(worker_hijack_root_logger=False, worker_enable_remote_control=False, worker_redirect_stdouts=False)
    engine = EngineThread(settings)

    class RunEngine(bootsteps.StartStopStep):  # type: ignore[misc]
        def start(self, worker: Any) -> None:
            engine.start()

        def stop(self, worker: Any) -> None:
            if engine.is_alive():
                engine.drain()

    def look(lane: LaneName) -> None:
        engine.wake(lane)

    app.steps["worker"].add(RunEngine)
    app.task(name=LOOK)(look)
    return app
