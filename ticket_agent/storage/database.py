"""Connections. Domain functions take a `Session`; whoever opens the transaction commits it."""

import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from psycopg.errors import DeadlockDetected, LockNotAvailable, UniqueViolation
from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session, sessionmaker

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings, why_nothing_runs
from ticket_agent.storage.connections import APPLICATION, open_engine

TRIES = 5
# How long a process that is frozen, or whose host is cut off, keeps its locks.
LOCK_SILENCE_SECONDS = 10
# For the web process and the workers, whose statements are all short.
ANSWER_SECONDS = 120
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = :name
      AND state = 'active' AND wait_event_type = 'Client' AND backend_xid IS NOT NULL
      AND query_start < now() - :seconds * interval '1 s'
""")


class RowsLocked(Exception):
    """Another transaction, perhaps a frozen worker's, has rows that this one needs."""


class Database:
    def __init__(self, settings: Settings, answer_seconds: float | None = None) -> None:
        if not settings.database_url:
            raise Refusal(why_nothing_runs(settings.home))
        url = settings.database_url
        # No overflow, whose connections are closed after each use: opening one costs more than a ticket's queries.
        self.engine = open_engine(url, answer_seconds, pool_size=12, max_overflow=0, pool_pre_ping=True)
        # For a statement that is a whole transaction, in one round trip. Its connection may turn out to be dead.
        self.direct = open_engine(url, answer_seconds, pool_size=1, max_overflow=0, isolation_level="AUTOCOMMIT")
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        self._readers = sessionmaker(self.engine.execution_options(isolation_level="REPEATABLE READ"))

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits on leaving, or rolls back on an exception. Do slow work outside: idling for 20 s ends it."""
        return self._sessions.begin()

    def retrying[Result](self, work: Callable[[Session], Result]) -> Result:
        """A transaction that is tried again if another one inserted the same key, or crossed its locks."""
        for _ in range(TRIES - 1):
            try:
                with self.transaction() as session:
                    return work(session)
            except DBAPIError as error:
                if not isinstance(error.orig, UniqueViolation | DeadlockDetected):
                    raise
        with self.transaction() as session:
            return work(session)

    def reading(self) -> Session:
        """Sees one moment throughout, so that a ticket's revision and its messages agree. Never commits."""
        return self._readers()

    @contextmanager
    def exclusively(self, job: str, *, wait: bool = True) -> Iterator[bool]:
        """Lets one process at a time do `job`. Yields False if another has it and `wait` is off.

        A holder that freezes or loses its connection loses the lock, so the job must survive a rare overlap.
        """
        # Polling, because a session blocked on the lock would deadlock the holder's CREATE INDEX CONCURRENTLY,
        # and a few of them would fill the pool.
        while True:
            with self._trying(zlib.crc32(job.encode())) as held:
                if held or not wait:
                    yield held
                    return
            time.sleep(0.1)

    @contextmanager
    def _trying(self, key: int) -> Iterator[bool]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            try:
                _end_when_silent(connection, LOCK_SILENCE_SECONDS)
                held = bool(connection.scalar(select(func.pg_try_advisory_lock(key))))
                with _showing_life(connection):
                    yield held
            finally:
                # A session that has ended holds nothing, and the job's own result is the one to report.
                with suppress(SQLAlchemyError):
                    connection.execute(select(func.pg_advisory_unlock_all()))
                    _end_when_silent(connection, 0)

    def end_stalled_sessions(self) -> None:
        """Rolls back the writes of a process that stopped inside a pipeline, where Postgres has no idle timeout."""
        with self.transaction() as session:
            session.execute(_END_STALLED, {"name": APPLICATION, "seconds": LOCK_SILENCE_SECONDS})

    def close(self) -> None:
        self.engine.dispose()
        self.direct.dispose()


@contextmanager
def short_lock_timeout(session: Session) -> Iterator[None]:
    """Raises `RowsHeld` instead of waiting longer than an ordinary commit takes."""
    session.execute(text("SET LOCAL lock_timeout = '150ms'"))
    try:
        yield
    except DBAPIError as error:
        if isinstance(error.orig, LockNotAvailable):
            raise RowsLocked from None
        raise


def _end_when_silent(connection: Connection, seconds: float) -> None:
    """Zero is never."""
    connection.execute(select(func.set_config("idle_session_timeout", f"{seconds}s", False)))


@contextmanager
def _showing_life(connection: Connection) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        with suppress(SQLAlchemyError):
            while not done.wait(LOCK_SILENCE_SECONDS / 5):
                connection.execute(select(1))

    heart = threading.Thread(target=beat, name="lock", daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
