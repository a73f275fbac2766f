"""`ticket-agent up`: servers, migrations, web and workers, in the foreground until a signal."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ticket_agent.settings import Settings
from ticket_agent.stack.environment import child_environment
from ticket_agent.stack.home import claim_home, publish
from ticket_agent.stack.network import LOOPBACK, answers, reserve
from ticket_agent.stack.parts import WORKER, web_command
from ticket_agent.stack.processes import Program
from ticket_agent.stack.servers import start_servers
from ticket_agent.stack.supervisor import Supervisor
from ticket_agent.stack.terminal import Terminal

TICK_SECONDS = 0.1
# An address that means "all of them" cannot be visited.
VISITABLE = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}


class Up:
    """Start-up runs in a thread of its own. No signal then lands between making a child and recording it, and the
    main thread can stop everything in the middle of a download."""

    def __init__(self, settings: Settings, host: str, port: int, *, demo: bool) -> None:
        self._host, self._port, self._demo = host, port, demo
        self._local_host = VISITABLE.get(host, host)
        address = f"[{self._local_host}]" if ":" in self._local_host else self._local_host
        self._url = settings.public_url or f"http://{address}:{port}"
        # Other commands run in other folders.
        encoder = str(Path(settings.encoder).resolve()) if Path(settings.encoder).is_dir() else settings.encoder
        self._settings = settings.model_copy(
            update={
                "public_url": self._url,
                "encoder": encoder,
                "tools_file": settings.tools_file and settings.tools_file.resolve(),
            }
        )
        self._terminal = Terminal()
        self._supervisor = Supervisor(settings.home, self._terminal.say)
        self._published = ExitStack()
        self._stopping = False

    def run(self) -> None:
        self._catch_signals()
        with closing(self._terminal), claim_home(self._settings.home), reserve(self._host, self._port) as port:
            self._terminal.say(f"Starting in {self._settings.home}")
            start_up = ThreadPoolExecutor(1).submit(self._start, port)
            try:
                while not self._stopping:
                    if start_up.done():
                        start_up.result()
                    self._supervisor.tend()
                    time.sleep(TICK_SECONDS)
                self._terminal.stop_following()
                self._terminal.say("Stopping")
            finally:
                self._supervisor.stop()
                self._published.close()
        if not start_up.done():
            # Python would wait for that thread. All that it does is safe to cut short.
            os._exit(0)

    def _catch_signals(self) -> None:
        def stop(_signal: int, _frame: object) -> None:
            self._stopping = True

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, stop)

    def _start(self, port: socket.socket) -> None:
        servers = ThreadPoolExecutor(1).submit(start_servers, self._supervisor, self._settings)
        # Imported while the servers start, and after the checks that should answer at once.
        from ticket_agent.demo.shop import prepare
        from ticket_agent.demo.tools import start_order_service
        from ticket_agent.stack.connect import reached_database
        from ticket_agent.storage.migrations import migrate
        from ticket_agent.text.encoder import fetch_encoder
        from ticket_agent.tools.declarations import load_tools
        from ticket_agent.welcome import welcome

        load_tools(self._settings)
        settings = servers.result()
        with reached_database(settings) as database:
            fetch_encoder(settings)
            migrate(database, demo=self._demo)
            prepare(database, settings, demo=self._demo)
            if self._demo:
                settings = start_order_service(self._supervisor, settings)
            self._published.enter_context(publish(settings))
            port.close()
            self._start_web_and_workers(settings)
            self._terminal.say(welcome(database, settings, self._url, demo=self._demo))
        self._terminal.say(f"Logs are in {settings.home / 'logs'}. Ctrl-C stops everything.")

    def _start_web_and_workers(self, settings: Settings) -> None:
        here, environment = Path(), child_environment(settings) | {"PYTHONUNBUFFERED": "1"}
        is_ready = partial(answers, self._local_host, self._port, "/readyz")
        programs = [
            Program("web", web_command(self._host, self._port), here, environment, is_ready),
            *(Program(f"worker-{number + 1}", WORKER, here, environment) for number in range(settings.workers)),
        ]
        for program in programs:
            self._terminal.follow(program.name, program.log_in(settings.home))
        self._terminal.say("Starting the web process and the workers")
        self._supervisor.start(*programs)
        self._supervisor.wait_until_ready(*programs)
