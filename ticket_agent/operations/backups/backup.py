"""Making backups: on request, each night, and before a migration."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import func, update

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings
from ticket_agent.operations.backups.archive import write_archive
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.schema import known_revisions, refuse_newer, stored_revision

# The nightly backup is made after this hour, in the server's time zone.
NIGHT_HOUR = 3
KINDS = ("nightly", "before-migration")


def back_up(settings: Settings, database: Database, path: Path) -> None:
    if (revision := stored_revision(database)) is None:
        raise Refusal("This database is empty.")
    write_archive(settings, revision, path)
    if revision == known_revisions()[-1]:
        with database.transaction() as session:
            session.execute(update(Installation).values(backed_up_at=func.now()))


def back_up_before_migrating(settings: Settings, database: Database) -> Path | None:
    """Back up a private database that is about to be migrated. A failure stops the migration, which has no undo."""
    refuse_newer(revision := stored_revision(database))
    if not settings.private_database or revision in (None, known_revisions()[-1]):
        return None
    return _back_up_automatically(settings, database, "before-migration")


def back_up_if_night_has_passed(settings: Settings, database: Database, now: datetime) -> Path | None:
    """Make the nightly backup if it is due or was missed. Old backups are deleted only once it is complete."""
    night = now.replace(hour=NIGHT_HOUR, minute=0, second=0, microsecond=0)
    night -= timedelta(days=night > now)
    with database.reading() as session:
        created = installation(session).created_at
    if max([created, *map(_made_at, _files(settings, "nightly"))]) >= night:
        return None
    made = _back_up_automatically(settings, database, "nightly")
    for file in (file for kind in KINDS for file in _files(settings, kind)):
        if file != made and _made_at(file) < now - timedelta(days=settings.backup_days):
            file.unlink()
    return made


def backup_folder(settings: Settings) -> Path:
    return settings.backup_folder or settings.home / "backups"


def _back_up_automatically(settings: Settings, database: Database, kind: str) -> Path:
    folder = backup_folder(settings)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for unfinished in folder.glob(f".{kind}-*"):
            unfinished.unlink()
    except OSError as error:
        raise Refusal(f"Backups cannot be kept in {folder}: {error.strerror}.") from None
    back_up(settings, database, path := folder / f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip")
    return path


def _files(settings: Settings, kind: str) -> list[Path]:
    return list(backup_folder(settings).glob(f"{kind}-????????T??????Z.zip"))


def _made_at(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
