"""The output of `up`. A thread writes it, so that a stalled or closed terminal never delays a restart or a stop."""

import json
import os
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TextIO


class Terminal:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=1000)
        self._logs: dict[str, TextIO] = {}
        self._pending = threading.Event()
        self._closed = False
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def say(self, text: str) -> None:
        self._lines.append(text)
        self._pending.set()

    def follow(self, name: str, log: Path) -> None:
        """Print the warnings that are added to this log from now on."""
        self._logs[name] = log.open("a+", errors="replace")

    def stop_following(self) -> None:
        self._logs = {}

    def close(self) -> None:
        self._closed = True
        self._pending.set()
        self._writer.join(timeout=2)

    def _keep_writing(self) -> None:
        while not self._closed:
            self._pending.wait(0.1)  # the logs are polled
            self._pending.clear()
            self._write_pending()
        self._write_pending()

    def _write_pending(self) -> None:
        for name, log in self._logs.copy().items():
            if os.fstat(log.fileno()).st_size < log.tell():  # the log was rotated
                log.seek(0)
            for line in log.readlines():
                if '"level": "info"' not in line:
                    _write(f"{name} | {_readable(line)}")
        while self._lines:
            _write(self._lines.popleft())


def _readable(line: str) -> str:
    """Shorten a JSON log line for the terminal. A crash or a library's own output is not JSON, and is kept as it is."""
    try:
        entry = json.loads(line)
        return "\n".join(filter(None, [f"{entry['message']} {entry.get('ticket') or ''}".strip(), entry.get("trace")]))
    except ValueError, KeyError, TypeError:
        return line.rstrip()


def _write(text: str) -> None:
    # print() is avoided because Python cannot exit while a thread is stuck inside the lock of sys.stdout.
    with suppress(OSError):
        os.write(sys.stdout.fileno(), f"{text}\n".encode(errors="replace"))
