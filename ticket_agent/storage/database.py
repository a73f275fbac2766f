"""Connections, transactions and locks. Domain functions take a `Session`; whoever opens a transaction commits it."""

import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import DeadlockDetected, LockNotAvailable, UniqueViolation
from sqlalchemy import Connection, Engine, create_engine, event, exc, func, make_url, select, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session, sessionmaker

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings, why_nothing_runs

TRIES = 5
# How long a process that is frozen, or whose host is cut off, keeps its locks.
LOCK_SILENCE_SECONDS = 10
# How long the web process and the workers wait for an answer. All their statements are short.
ANSWER_SECONDS = 120
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = :name
      AND state = 'active' AND wait_event_type = 'Client' AND backend_xid IS NOT NULL
      AND query_start < now() - :seconds * interval '1 s'
""")

APPLICATION = "ticket-agent"
# These settings notice a vanished host in 20 s. The system's defaults take two hours.
_KEEP_ALIVE = {"keepalives_idle": 5, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 20_000}


class RowsLocked(Exception):
    """Another transaction, perhaps a frozen worker's, has locked rows that this transaction needs."""


class Database:
    def __init__(self, settings: Settings, answer_seconds: float | None = None) -> None:
        if not settings.database_url:
            raise Refusal(why_nothing_runs(settings.home))
        url = settings.database_url
        self.engine = _open_engine(url, answer_seconds, pool_size=12, pool_pre_ping=True)
        # This engine runs a statement as a whole transaction, in one round trip. It does not ping its connection first.
        self.direct = _open_engine(url, answer_seconds, pool_size=1, isolation_level="AUTOCOMMIT")
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        self._readers = sessionmaker(self.engine.execution_options(isolation_level="REPEATABLE READ"))

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits on leaving, or rolls back on an exception. Do slow work outside: Postgres ends it after 20 s idle."""
        return self._sessions.begin()

    def retrying[Result](self, work: Callable[[Session], Result]) -> Result:
        """Runs `work` in a transaction, and tries again after a duplicate key or a deadlock."""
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
        """A session that sees one snapshot, so that a ticket's revision and its messages agree. It never commits."""
        return self._readers()

    @contextmanager
    def exclusively(self, job: str, *, wait: bool = True) -> Iterator[bool]:
        """Lets one process at a time do `job`. Yields False if another process holds the lock and `wait` is off.

        A holder that freezes or loses its connection loses the lock, so the job must survive a rare overlap.
        """
        # Poll instead of blocking. A blocked session would deadlock the holder's CREATE INDEX CONCURRENTLY, and a few
        # blocked sessions would fill the pool.
        while True:
            with self._try_lock(zlib.crc32(job.encode())) as held:
                if held or not wait:
                    yield held
                    return
            time.sleep(0.1)

    @contextmanager
    def _try_lock(self, key: int) -> Iterator[bool]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            try:
                _end_when_silent(connection, LOCK_SILENCE_SECONDS)
                held = bool(connection.scalar(select(func.pg_try_advisory_lock(key))))
                with _heartbeat(connection):
                    yield held
            finally:
                # A failure here means that the session has ended and holds no lock. It must not hide the job's result.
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
    """Raises `RowsLocked` instead of waiting for a row lock for longer than an ordinary commit takes."""
    session.execute(text("SET LOCAL lock_timeout = '150ms'"))
    try:
        yield
    except DBAPIError as error:
        if isinstance(error.orig, LockNotAvailable):
            raise RowsLocked from None
        raise


def _end_when_silent(connection: Connection, seconds: float) -> None:
    """Has Postgres end this session, and so free its locks, once it is idle for so long. Zero means never."""
    connection.execute(select(func.set_config("idle_session_timeout", f"{seconds}s", False)))


@contextmanager
def _heartbeat(connection: Connection) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        with suppress(SQLAlchemyError):
            while not done.wait(LOCK_SILENCE_SECONDS / 5):
                connection.execute(select(1))

    thread = threading.Thread(target=beat, name="lock", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class _Connection(psycopg.Connection[Any]):
    """Gives up when an answer takes too long, as with a frozen server or a proxy that passes nothing on."""

    answer_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.answer_seconds)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("Postgres did not answer in time.") from None


def _open_engine(url: str, answer_seconds: float | None, **options: Any) -> Engine:
    """An engine whose connections fail when Postgres goes silent, instead of waiting for it for ever."""
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "application_name": APPLICATION, **_KEEP_ALIVE},
        pool_timeout=10,
        # Overflow connections close after each use, and opening one costs more than a ticket.
        max_overflow=0,
        # Errors are logged, and a statement's parameters may hold customers' text.
        hide_parameters=True,
        **options,
    )

    def connect(_dialect: object, _record: object, arguments: list[Any], parameters: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*arguments, **parameters)
        connection.answer_seconds = answer_seconds
        # A frozen process must not keep its row locks.
        connection.execute("SET idle_in_transaction_session_timeout = '20s'")
        connection.commit()
        return connection

    event.listen(engine, "do_connect", connect)
    event.listen(engine, "handle_error", _as_outage)
    return engine


def _as_outage(context: ExceptionContext) -> None:
    """Turns the end of an idle transaction into an outage. Postgres reports it as a fault of the next statement."""
    error = context.original_exception
    if isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout):
        raise exc.OperationalError(None, None, error, connection_invalidated=True)
