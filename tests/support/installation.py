"""A real `ticket-agent up`."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import psutil

from tests.support.cli import TICKET_AGENT
from tests.support.waiting import wait_for
from ticket_agent.base.settings import load_settings
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.operations.stack.processes import is_alive, stop_leftovers, stop_processes


class Installation:
    def __init__(self, home, env, port, demo, program):
        self.home, self.port = home, port
        self.url = f"http://{LOOPBACK}:{port}"
        self._program = program
        self._environment = os.environ | {"TICKET_AGENT_HOME": str(home)}
        self._lines = []
        self.process = subprocess.Popen(
            [*program, "up", "--port", str(port), *(["--demo"] if demo else [])],
            env=self._environment | env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def output(self):
        return "".join(self._lines)

    @property
    def settings(self):
        """What other commands see while it runs, the servers' URLs included."""
        return load_settings(self.home)

    def is_ready(self):
        return responds_ok(LOOPBACK, self.port, "/readyz")

    def wait_until_ready(self):
        """Until /readyz is 200 and the whole welcome is in `output`."""
        wait_for(lambda: "Ctrl-C stops" in self.output or self.process.poll() is not None, 200, lambda: self.output)
        assert self.process.poll() is None, (self.wait(), self.output)
        wait_for(self.is_ready, explain=lambda: self.output)

    def pids(self, role):
        """The live children of one role: web, worker, postgres, valkey or chroma."""
        pids = []
        for record in sorted((self.home / "run").glob(f"{role}*.child")):
            with suppress(OSError, ValueError, psutil.NoSuchProcess):
                pid = json.loads(record.read_text())["pid"]
                pids += [pid] if is_alive(psutil.Process(pid)) else []
        return pids

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def cli(self, *arguments):
        """Runs another command that knows only the home."""
        command = [*self._program, *map(str, arguments)]
        return subprocess.run(command, env=self._environment, cwd="/", capture_output=True, text=True, timeout=180)

    def wait(self):
        """Returns the exit code, once `output` is complete."""
        code = self.process.wait(90)
        self._reader.join(10)
        return code

    def stop(self, stop_signal=signal.SIGTERM):
        self.process.send_signal(stop_signal)
        return self.wait()

    def kill(self, *, children=True):
        """kill -9 of everything, or of `up` alone."""
        family = self.descendants() if children else []
        self.stop(signal.SIGKILL)
        stop_processes(((process, signal.SIGKILL) for process in family), patience=0)

    def _read(self):
        with self.process.stdout as stream:
            for line in stream:
                self._lines.append(line)


@contextmanager
def running_installation(home, env=None, *, demo=False, port=None, wait=True, program=(TICKET_AGENT,)):
    """`env` adds variables, under their full names. Nothing of the installation outlives the block."""
    installation = Installation(home, env or {}, port or free_port(), demo, program)
    try:
        if wait:
            installation.wait_until_ready()
        yield installation
    finally:
        try:
            installation.stop()
        finally:
            installation.process.kill()
            if installation.process.wait() == -signal.SIGKILL:
                stop_leftovers(home)
