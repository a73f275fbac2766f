"""Finding the installation's current problems, from the database and this host. No worker is needed."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from ticket_agent.base.disk import is_disk_full_error, is_full
from ticket_agent.base.outages import DATABASE_UNREACHABLE
from ticket_agent.base.settings import Settings, variable_name
from ticket_agent.channels.declaration import Inbound, Poll
from ticket_agent.channels.registry import statuses
from ticket_agent.operations.dispatch.due_work import read_backlogs
from ticket_agent.operations.dispatch.presence import queues_without_worker, worker_is_alive
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.service_health import MODEL, read_health

STALLED_AFTER = timedelta(minutes=10)
OLD_BACKUP = timedelta(hours=36)
# A disk is low only below both limits: a small disk may be half empty at 5 GB, and a large one has room at 10%.
LOW_BYTES, LOW_SHARE = 5 * 10**9, 0.1
# This writes about 1 MB, more than the free space that tables may still have inside their files.
_TEST_WRITE = text("CREATE TEMPORARY TABLE test_write AS SELECT generate_series(1, 30000)")


@dataclass(frozen=True)
class Problem:
    # The name identifies a problem from one check to the next, while its text may change.
    name: str
    text: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.text} {self.remedy}"


NO_WORKER = Problem(
    "workers",
    "No worker is running. Tickets are stored, but nothing is drafted or sent.",
    "Read logs/worker-1.log in the home folder, or start one with `ticket-agent worker`.",
)
NO_DATABASE = Problem(
    "database",
    "The database cannot be reached. No ticket is accepted.",
    "Read logs/postgres.log in the home folder, or check TICKET_AGENT_DATABASE_URL.",
)
DISK_FULL = "The database's disk is full."


def full_disk(settings: Settings) -> Problem:
    where = f"the disk that holds {settings.home}" if settings.private_database else "the disk of your Postgres server"
    # The name differs from that of a low disk, so that staff who were alerted to a low disk are alerted again.
    return Problem(
        "disk full", f"{DISK_FULL} New tickets may be refused.", f"Make room on {where}. Work then goes on by itself."
    )


def find_problems(session: Session, settings: Settings) -> list[Problem]:
    now, row = session.execute(select(func.now())).scalar_one(), installation(session)
    working = worker_is_alive(session)
    return [
        *(_stalls(session, row) if working else [NO_WORKER]),
        *_failures(session, settings, now, working),
        *_storage(settings, row, now),
    ]


def _stalls(session: Session, row: Installation) -> Iterator[Problem]:
    if untaken := ",".join(queues_without_worker(session)):
        yield Problem(
            "queues",
            f"No worker takes these queues, so their work waits: {untaken.replace(',', ', ')}.",
            f"Start one with `ticket-agent worker --queues {untaken}`.",
        )
    backlogs = read_backlogs(session)
    ages = [one.oldest_seconds for name, one in backlogs.items() if not (name == "outbox" and row.held)]
    if (oldest := max(ages)) > STALLED_AFTER.total_seconds():
        yield Problem(
            "stalled",
            f"Work has been waiting for a worker for {oldest / 60:.0f} minutes.",
            "Read the workers' logs. If they are only busy, raise TICKET_AGENT_WORKERS or add a host.",
        )


def _failures(session: Session, settings: Settings, now: datetime, working: bool) -> Iterator[Problem]:
    health = read_health(session)
    # A channel's routes are not watched, because any stranger can make them fail.
    directions = {
        name: direction
        for status in statuses(settings).values()
        for name, direction in status.channel.directions.items()
        if status.is_on(direction) and not isinstance(direction, Inbound)
    }
    watched = {}
    for name, direction in directions.items():
        needs = " and ".join(map(variable_name, direction.needs)) or "its server"
        watched[name] = direction.title, f"Check {needs} and what goes with it, with `ticket-agent doctor`."
    if settings.model:
        watched[MODEL] = "The chat model", "Try it with `ticket-agent doctor`. Afterwards, run `ticket-agent rerun`."
    # A failure must last this long, so that a server's restart is not reported.
    patience = timedelta(seconds=3 * settings.watch_seconds)
    for name, (title, remedy) in watched.items():
        state = health.get(name)
        if state and state.failing_since and now - state.failing_since >= patience:
            yield Problem(name, f"{title} is failing: {str(state.error).rstrip('.')}.", remedy)
        elif isinstance(poll := directions.get(name), Poll) and working and state:
            last = state.failed_at if state.is_failing else state.worked_at
            if last and now - last > STALLED_AFTER + timedelta(seconds=2 * poll.seconds(settings)):
                when = f"{last.astimezone(UTC):%d %B at %H:%M} UTC"
                yield Problem(name, f"The {poll.source or 'channel ' + poll.title} was last read on {when}.", remedy)


def _storage(settings: Settings, row: Installation, now: datetime) -> Iterator[Problem]:
    if settings.home.is_dir():
        disk = shutil.disk_usage(settings.home)
        # Once the database's own disk is full, `full_disk` says so instead.
        is_reported = settings.private_database and is_full(settings.home)
        if not is_reported and disk.free < min(LOW_BYTES, LOW_SHARE * disk.total):
            yield Problem(
                "disk",
                f"The disk has only {disk.free / 1e9:.1f} GB left. When it is full, no ticket is accepted.",
                f"Make room in {settings.home}, move TICKET_AGENT_BACKUP_FOLDER, or set TICKET_AGENT_RETENTION_DAYS.",
            )
    if settings.private_database and now - (row.backed_up_at or row.created_at) > OLD_BACKUP:
        yield Problem(
            "backup",
            f"The last backup is from {row.backed_up_at:%d %B %Y}." if row.backed_up_at else "There is no backup.",
            "Run `ticket-agent backup FILE`, which says what is in the way.",
        )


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
