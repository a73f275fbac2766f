"""`ticket-agent up`: start the servers, migrate, and supervise the web process and the workers until a signal."""

import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX, Settings, load_settings
from ticket_agent.operations.stack.environment import WORKER, child_environment, web_command
from ticket_agent.operations.stack.home import RESTORING_FILE, claim_home, publish_settings
from ticket_agent.operations.stack.network import LOOPBACK, reserve, responds_ok
from ticket_agent.operations.stack.processes import Program, Supervisor
from ticket_agent.operations.stack.servers import start_servers
from ticket_agent.operations.stack.terminal import Terminal

TICK_SECONDS = 0.1
BACKUP_CHECK_SECONDS = 600
# A browser cannot open a wildcard address, so links use the loopback address instead.
LOOPBACK_FOR_WILDCARD = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}


class Up:
    """Start-up runs in its own thread, while the main thread handles signals. A signal therefore never lands between
    starting a child and recording it, and `up` can be stopped in the middle of a download."""

    def __init__(self, settings: Settings, host: str, port: int, *, demo: bool) -> None:
        self._host, self._port, self._demo = host, port, demo
        self._local_host = LOOPBACK_FOR_WILDCARD.get(host, host)
        address = f"[{self._local_host}]" if ":" in self._local_host else self._local_host
        self._url = settings.public_url or f"http://{address}:{port}"
        # Paths are made absolute, because other commands read these settings from other working directories.
        encoder = str(Path(settings.encoder).resolve()) if Path(settings.encoder).is_dir() else settings.encoder
        overrides = {
            "public_url": self._url,
            "encoder": encoder,
            "tools_file": settings.tools_file and settings.tools_file.resolve(),
            "backup_folder": settings.backup_folder and settings.backup_folder.resolve(),
            "up_process": os.getpid(),
            "from_environment": " ".join(name for name, _ in settings if os.environ.get(PREFIX + name.upper())),
            "private_database": not settings.database_url,
        }
        self._settings = settings.model_copy(update=overrides)
        self._terminal = Terminal()
        self._supervisor = Supervisor(settings.home, self._terminal.say)
        self._published = ExitStack()
        self._stopping = self._reconnecting = False

    def run(self) -> None:
        self._catch_signals()
        with closing(self._terminal), claim_home(self._settings.home), reserve(self._host, self._port) as port:
            if (self._settings.home / RESTORING_FILE).exists():
                raise Refusal("A restore into this home did not finish. Run `ticket-agent restore` again.")
            self._terminal.say(f"Starting in {self._settings.home}")
            start_up = ThreadPoolExecutor(1).submit(self._start, port)
            try:
                while not self._stopping:
                    if start_up.done():
                        start_up.result()
                        if self._reconnecting:
                            self._reconnect()
                    self._supervisor.check_children()
                    time.sleep(TICK_SECONDS)
                self._terminal.stop_following()
                self._terminal.say("Stopping")
            finally:
                self._supervisor.stop()
                self._published.close()
        if not start_up.done():
            # A normal exit would wait for the start-up thread. Each of its steps is safe to interrupt.
            os._exit(0)

    def _catch_signals(self) -> None:
        def stop(_signal: int, _frame: object) -> None:
            self._stopping = True

        def reconnect(_signal: int, _frame: object) -> None:
            self._reconnecting = True

        # The web process sends SIGUSR1 after the console has saved a model or a channel.
        signal.signal(signal.SIGUSR1, reconnect)
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, stop)

    def _start(self, port: socket.socket) -> None:
        servers = ThreadPoolExecutor(1).submit(start_servers, self._supervisor, self._settings)
        # These slow imports overlap with the servers' start, and do not delay the checks of the home and the port.
        from ticket_agent.assistant.tools.declarations import load_tools
        from ticket_agent.base.text.encoder import fetch_encoder
        from ticket_agent.channels.registry import check_settings
        from ticket_agent.operations.backups.backup import back_up_before_migrating
        from ticket_agent.operations.demo.shop import prepare_demo, start_order_service
        from ticket_agent.operations.stack.connect import open_database
        from ticket_agent.operations.stack.welcome import welcome
        from ticket_agent.storage.migrations import migrate

        load_tools(self._settings)
        # A wrong setting is refused before the wait for the servers. The second call drops unknown variables.
        check_settings(self._settings)
        settings = check_settings(servers.result())
        with open_database(settings) as database:
            fetch_encoder(settings)
            if saved := back_up_before_migrating(settings, database):
                self._terminal.say(f"Upgrading the database. Its backup is {saved}")
            migrate(database, demo=self._demo)
            prepare_demo(database, settings, demo=self._demo)
            if self._demo:
                settings = start_order_service(self._supervisor, settings)
            self._settings = settings
            self._published.enter_context(publish_settings(settings))
            port.close()
            self._start_web_and_workers()
            self._terminal.say(welcome(database, settings, self._url, demo=self._demo))
        if settings.private_database:
            threading.Thread(target=self._back_up_nightly, daemon=True).start()
        self._terminal.say(f"Logs are in {settings.home / 'logs'}. Ctrl-C stops everything.")

    def _programs(self) -> list[Program]:
        here, environment = Path(), child_environment(self._settings) | {"PYTHONUNBUFFERED": "1"}
        is_ready = partial(responds_ok, self._local_host, self._port, "/readyz")
        return [
            Program("web", web_command(self._host, self._port), here, environment, is_ready),
            *(Program(f"worker-{number + 1}", WORKER, here, environment) for number in range(self._settings.workers)),
        ]

    def _start_web_and_workers(self) -> None:
        programs = self._programs()
        for program in programs:
            self._terminal.follow(program.name, program.log_file(self._settings.home))
        self._terminal.say("Starting the web process and the workers")
        self._supervisor.start(*programs)
        self._supervisor.wait_until_ready(*programs)

    def _reconnect(self) -> None:
        """Restart the workers with a model or channel that the console saved. The web process has it already."""
        from ticket_agent.channels.registry import check_settings
        from ticket_agent.operations.setup.connections import all_connections

        self._reconnecting = False
        try:
            saved = check_settings(load_settings(self._settings.home, join_running=False))
            changes = {name: saved.text(name) for one in all_connections().values() for name in one.setting_names}
            self._settings = self._settings.changed(changes)
            self._published.enter_context(publish_settings(self._settings))
        except (Refusal, OSError) as error:
            self._terminal.say(f"The new settings cannot be used: {error}")
            return
        self._terminal.say("Restarting the workers with the new settings")
        for program in self._programs():
            self._supervisor.replace_program(program, restart=program.name != "web")

    def _back_up_nightly(self) -> None:
        from ticket_agent.base.logs import describe_error
        from ticket_agent.operations.backups.backup import back_up_if_night_has_passed
        from ticket_agent.storage.database import Database

        while True:
            try:
                with closing(Database(self._settings)) as database:
                    if saved := back_up_if_night_has_passed(self._settings, database, datetime.now().astimezone()):
                        self._terminal.say(f"Backed up to {saved}")
            except Exception as error:
                self._terminal.say(f"The nightly backup failed, and is tried again: {describe_error(error)}")
            time.sleep(BACKUP_CHECK_SECONDS)
