"""Starting child processes, restarting those that die, and stopping them all.

Each child has a record on disk, so that the next `up` can find and stop it if this one is killed.
"""

import json
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ticket_agent.base.disk import full_disk_notice
from ticket_agent.base.errors import Refusal

STOP_SECONDS = 15  # a worker needs up to 10 s to finish its work
LOG_BYTES = 10_000_000
FIRST_DELAY = 0.25
# Even when a start-up and the end of a lease are added to this delay, work moves again within half a minute.
LONGEST_DELAY = 5
# A child that has lived this long is not in a crash loop.
STEADY_SECONDS = 10
FAILED_STARTS = 3


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    is_ready: Callable[[], bool] = lambda: True
    before_start: Callable[[], None] = lambda: None
    stop_signal: int = signal.SIGTERM

    def log_file(self, home: Path) -> Path:
        (home / "logs").mkdir(mode=0o700, exist_ok=True)
        return home / "logs" / f"{self.name}.log"


class Child:
    def __init__(self, program: Program, home: Path) -> None:
        self.program = program
        self.log = program.log_file(home)
        self._record = home / "run" / f"{program.name}.child"
        self._record.parent.mkdir(mode=0o700, exist_ok=True)
        self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        self.program.before_start()
        with self.log.open("ab") as log:
            # In a session of its own the child misses the terminal's Ctrl-C, so we can stop the children in order.
            self._popen = subprocess.Popen(
                self.program.command,
                cwd=self.program.folder,
                env=self.program.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.process = psutil.Process(self._popen.pid)
        record = {"pid": self.process.pid, "started": self.process.create_time(), "stop": self.program.stop_signal}
        with suppress(OSError):  # on a full disk, raising here would leave the child unsupervised
            self._record.write_text(json.dumps(record))

    def exit_code(self) -> int | None:
        return self._popen.poll()

    def reap(self) -> None:
        """Collect the exit status of a child that has ended, and delete its record."""
        self._popen.wait()
        self._record.unlink(missing_ok=True)

    def log_tail(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()[-15:]
        return "\n".join([f"The end of {self.log}:", *(f"  {line}" for line in lines)])

    def rotate_log(self) -> None:
        # The log is copied and emptied instead of renamed, because the child keeps it open.
        with suppress(OSError):
            if self.log.stat().st_size > LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                self.log.write_bytes(b"")


def stop_processes(requests: Iterable[tuple[psutil.Process, int]], patience: float = STOP_SECONDS) -> None:
    """Send each process its signal. After `patience` seconds, kill any of them or their descendants that remain."""
    family = []
    for process, stop_signal in requests:
        with suppress(psutil.NoSuchProcess):
            family += [process, *process.children(recursive=True)]
            process.send_signal(stop_signal)
    _wait_for_end(family, patience)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait_for_end(family, STOP_SECONDS)


def stop_leftovers(home: Path) -> None:
    """Stop the children of a killed `up`. Comparing start times spares an unrelated process that reuses a pid."""
    records = list((home / "run").glob("*.child"))
    leftovers = []
    for file in records:
        with suppress(ValueError, psutil.Error):  # the record is incomplete, or the process is gone
            record = json.loads(file.read_text())
            process = psutil.Process(record["pid"])
            # Linux derives start times from the boot time, which moves when the clock is corrected.
            if abs(process.create_time() - record["started"]) < 2:
                leftovers.append((process, record["stop"]))
    stop_processes(leftovers, patience=3)
    for file in records:
        file.unlink()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _wait_for_end(processes: list[psutil.Process], seconds: float) -> None:
    # psutil.wait_procs would wait for zombies, which a container without an init never reaps.
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


class Supervisor:
    """It is safe for one thread to start children while another checks or stops them."""

    def __init__(self, home: Path, say: Callable[[str], None]) -> None:
        self.home = home
        self.children: dict[str, Child] = {}
        self._say = say
        self._groups: list[list[Child]] = []
        self._deaths: Counter[str] = Counter()
        self._restart_at: dict[str, float] = {}
        self._replaced: set[str] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def start(self, *programs: Program) -> None:
        """The programs of one call are stopped together, and before those of earlier calls."""
        for child in self._spawn(programs):
            self.children[child.program.name] = child

    def run(self, program: Program) -> None:
        """Run a program to its end, and raise a Refusal if it fails."""
        [child] = self._spawn((program,))
        while child.exit_code() is None:
            time.sleep(0.02)
        child.reap()
        if child.exit_code():
            raise Refusal(f"{program.name} failed. {self._explain_failure(child)}")

    def wait_until_ready(self, *programs: Program) -> None:
        """There is no deadline, because Postgres may take any time to recover from a crash."""
        children = [self.children[program.name] for program in programs]
        while not all(program.is_ready() for program in programs):
            self._refuse_if_stopped()
            for child in children:
                self._restart_if_dead(child)
                if self._deaths[child.program.name] >= FAILED_STARTS:
                    raise Refusal(f"{child.program.name} does not start. {self._explain_failure(child)}")
            time.sleep(0.05)

    def replace_program(self, program: Program, *, restart: bool) -> None:
        """Set the program that a child runs at its next start. With `restart`, stop the child so that it starts now."""
        with self._lock, suppress(psutil.NoSuchProcess):
            child = self.children[program.name]
            child.program = program
            if restart and child.exit_code() is None:
                self._replaced.add(program.name)
                child.process.send_signal(program.stop_signal)

    def check_children(self) -> None:
        """Restart the children that have died, and rotate their logs. Call this several times a second."""
        for child in list(self.children.values()):
            self._restart_if_dead(child)
            child.rotate_log()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for group in reversed(self._groups):
            stop_processes((child.process, child.program.stop_signal) for child in group)
            for child in group:
                child.reap()

    def _spawn(self, programs: tuple[Program, ...]) -> list[Child]:
        with self._lock:
            self._refuse_if_stopped()
            group: list[Child] = []
            self._groups.append(group)
            for program in programs:
                group.append(Child(program, self.home))
            return group

    def _explain_failure(self, child: Child) -> str:
        """A full disk is named first, because the child then cannot write the cause to its log."""
        return f"{full_disk_notice(self.home)} {child.log_tail()}".lstrip()

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise Refusal("Stopped during start-up.")

    def _restart_if_dead(self, child: Child) -> None:
        name, now = child.program.name, time.monotonic()
        with self._lock:
            if self._stopped or (code := child.exit_code()) is None:
                return
            if name in self._replaced:
                self._replaced.remove(name)
                self._restart_at[name] = now
            elif name not in self._restart_at:
                self._deaths[name] = 1 if now - child.started_at > STEADY_SECONDS else self._deaths[name] + 1
                delay = min(FIRST_DELAY * 2 ** min(self._deaths[name] - 1, 10), LONGEST_DELAY)
                self._restart_at[name] = now + delay
                cause = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
                advice = full_disk_notice(self.home) or f"Its log is {child.log}"
                self._say(f"{name} {cause}, and restarts in {delay:g} s. {advice}")
            elif now >= self._restart_at[name]:
                del self._restart_at[name]
                try:
                    child.start()
                except OSError as error:  # perhaps no memory to fork; the next check counts this as a death
                    self._say(f"{name} could not be started: {error}")
