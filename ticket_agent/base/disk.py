"""Recognising a full disk. It often shows as something else, such as a Postgres that has stopped."""

import errno
import shutil
from pathlib import Path

# Postgres stops when it cannot make the next 16 MiB file of its write-ahead log.
FULL_BYTES = 20_000_000
_POSTGRES_DISK_FULL = "53100"


def is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < FULL_BYTES


def is_disk_full_error(error: BaseException | None) -> bool:
    """Whether a write failed for want of disk space, here or in Postgres. Libraries wrap such errors in their own."""
    if error is None:
        return False
    here = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return here or getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL or is_disk_full_error(error.__cause__)


def full_disk_notice(home: Path) -> str:
    """A sentence to add to a failure that a full disk would explain. It is empty while there is room."""
    return f"The disk is full. Make room on the disk that holds {home}." if is_full(home) else ""
