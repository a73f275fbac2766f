"""Starting and stopping one child process. A record on disk lets the next `up` find it after a kill."""

import json
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

STOP_SECONDS = 15  # a worker needs up to 10 s to finish its work
LOG_BYTES = 10_000_000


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
