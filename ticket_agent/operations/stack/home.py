"""Locking a home folder, and writing its settings files."""

import fcntl
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from ticket_agent.base.config_files import read_config
from ticket_agent.base.errors import Conflict, Refusal
from ticket_agent.base.settings import PREFIX, RUNNING_FILE, SETTINGS_FILE, TOOLS_FILE, Settings
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.operations.stack.processes import stop_leftovers

LOCK_FILE = "up.lock"
RESTORING_FILE = "restore.unfinished"
# Chroma's SQLite opens no path longer than 512 bytes.
HOME_PATH_BYTES = 450


@contextmanager
def claim_home(home: Path) -> Iterator[None]:
    """Create and lock the home, and stop the processes that a killed `up` left. The lock ends if this process dies."""
    if len(os.fsencode(home)) > HOME_PATH_BYTES:
        raise Refusal(f"The home's path is longer than {HOME_PATH_BYTES} bytes. Set {PREFIX}HOME to a shorter one.")
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _looks_shared(home):
            home.chmod(0o700)
        lock = open(home / LOCK_FILE, "a+", opener=_owner_only)  # noqa: SIM115
    except OSError as error:
        raise Refusal(f"Cannot use {home} as the home: {error.strerror}. Set {PREFIX}HOME to another folder.") from None
    with lock:
        if os.geteuid() == 0 and (owner := os.fstat(lock.fileno()).st_uid) != 0:
            raise Refusal(f"{home} belongs to user {owner}, whom root's files would lock out. Run it as that user.")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise Conflict(
                f"ticket-agent is already running in {home} (process {lock.read()}). "
                f"Stop it first, or set {PREFIX}HOME to another folder to run a second one."
            ) from None
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        (home / RUNNING_FILE).unlink(missing_ok=True)
        stop_leftovers(home)
        for name in (SETTINGS_FILE, TOOLS_FILE):
            with suppress(OSError):  # the file may be missing, or mounted read-only
                (home / name).chmod(0o600)
        yield


@contextmanager
def publish_settings(settings: Settings) -> Iterator[None]:
    """Write the settings for other commands. They trust the file only while it is locked, so not after a kill."""
    path = settings.home / RUNNING_FILE
    temporary = path.with_suffix(".new")
    with open(temporary, "w", encoding="utf-8", opener=_owner_only) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.writelines(f"{name}={_quoted(value)}\n" for name, value in settings_variables(settings).items())
        file.flush()
        temporary.rename(path)
        try:
            yield
        finally:
            # A later call may have replaced the file with newer settings, which must stay.
            if path.exists() and path.stat().st_ino == os.fstat(file.fileno()).st_ino:
                path.unlink()


def write_settings(path: Path, variables: Mapping[str, str]) -> None:
    """Set these variables in a settings file, and remove those whose value is empty. Other lines are kept."""
    old = StringIO(read_config(path) if path.exists() else "")
    kept = [line.original.string for line in parse_stream(old) if (line.key or "").upper() not in variables]
    added = "".join(f"{name}={_quoted(value)}\n" for name, value in variables.items() if value)
    temporary = path.with_suffix(".new")
    with open(temporary, "w", encoding="utf-8", errors="surrogateescape", opener=_owner_only) as file:
        file.write(("".join(kept).rstrip("\n") + "\n" + added).lstrip("\n"))
        file.flush()
        os.fsync(file.fileno())
    temporary.rename(path)


def _looks_shared(home: Path) -> bool:
    """Whether the folder looks shared, like /tmp or a project. Then only our own files in it are made private."""
    return bool(home.stat().st_mode & stat.S_ISVTX) or any(entry.is_dir() for entry in home.iterdir())


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _quoted(value: str) -> str:
    # python-dotenv expands ${NAME} even in single quotes, and has no escape for it but a default value.
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("${", "${:-$}{") + "'"
