"""The private servers that `up` would start, shared by a test run."""

import itertools
import signal
from contextlib import contextmanager

import psycopg
import redis

from ticket_agent.base.settings import Settings
from ticket_agent.operations.stack.processes import Supervisor, stop_processes
from ticket_agent.operations.stack.servers import start_servers
from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import migrate


class Servers:
    """The servers' names are postgres, valkey and chroma. They keep their URLs across restarts."""

    def __init__(self, supervisor):
        self._supervisor = supervisor
        self.home = supervisor.home
        self._settings = start_servers(supervisor, Settings(home=supervisor.home))
        self.database_url = self._settings.database_url
        self.redis_url = self._settings.redis_url
        self.chroma_url = self._settings.chroma_url
        self._numbers = itertools.count(1)
        self._has_template = False

    def kill(self, name):
        """kill -9. It stays down until `restart`, or until the end of the test."""
        child = self._supervisor.children[name]
        stop_processes([(child.process, signal.SIGKILL)], patience=0)
        child.reap()

    def restart(self, name):
        self.kill(name)
        child = self._supervisor.children[name]
        child.start()
        self._supervisor.wait_until_ready(child.program)

    @contextmanager
    def frozen(self, name):
        process = self._supervisor.children[name].process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def revive(self):
        for name, child in self._supervisor.children.items():
            if child.exit_code() is not None:
                self.restart(name)

    @contextmanager
    def fresh_settings(self, home, *, migrated=True):
        """Settings with a new database and an empty Redis database. Chroma is shared."""
        number = next(self._numbers)
        self._execute(f"CREATE DATABASE test_{number} TEMPLATE {self._template() if migrated else 'template0'}")
        redis_url = f"{self.redis_url.removesuffix('/0')}/{number % 16}"
        with redis.Redis.from_url(redis_url) as client:
            client.flushdb()
        try:
            yield self._on_database(f"test_{number}").model_copy(update={"home": home, "redis_url": redis_url})
        finally:
            self.revive()
            self._execute(f"DROP DATABASE test_{number} WITH (FORCE)")

    def _template(self):
        if not self._has_template:
            self._execute("DROP DATABASE IF EXISTS migrated")
            self._execute("CREATE DATABASE migrated")
            database = Database(self._on_database("migrated"))
            try:
                migrate(database)
            finally:
                database.close()
            self._has_template = True
        return "migrated"

    def _on_database(self, name):
        return self._settings.model_copy(update={"database_url": self.database_url.replace("/postgres?", f"/{name}?")})

    def _execute(self, statement):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_servers(home):
    supervisor = Supervisor(home, print)
    try:
        yield Servers(supervisor)
    finally:
        supervisor.stop()
