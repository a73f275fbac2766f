"""Whether the database has room for another ticket."""

from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from ticket_agent.base.disk import is_disk_full_error, is_full
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.settings import Settings
from ticket_agent.storage.database import Database

# This writes about 1 MB, more than the free space that tables may still have inside their files.
_TEST_WRITE = text("CREATE TEMPORARY TABLE test_write AS SELECT generate_series(1, 30000)")


def can_write(database: Database) -> bool:
    """Postgres does not report its free space, so this writes a temporary table and rolls it back."""
    try:
        with database.reading() as session:
            session.execute(_TEST_WRITE)
    except OperationalError as error:
        if not is_disk_full_error(error):
            raise
        return False
    return True


class DatabaseDisk:
    """A private Postgres's disk is measured. An external one's is known to be full only after a write has failed."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._folder = settings.home / "postgres" if settings.private_database else None
        self._database = database
        self._write_failed = False

    def explains(self, error: BaseException) -> bool:
        """Whether a full disk caused this database error. If Postgres says so, that is remembered for `is_full`."""
        if is_disk_full_error(error):
            self._write_failed = True
        return self._write_failed or self._measures_full()

    def is_full(self) -> bool:
        if self._measures_full():
            return True
        if self._write_failed:
            try:
                self._write_failed = not can_write(self._database)
            except DATABASE_UNREACHABLE:
                # If Postgres is unreachable for another reason, the disk is no longer blamed.
                self._write_failed = False
                raise
        return self._write_failed

    def _measures_full(self) -> bool:
        return self._folder is not None and is_full(self._folder)
