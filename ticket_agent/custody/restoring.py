"""Filling a new home from a backup."""

import re
import shutil
import zipfile
from pathlib import Path

from sqlalchemy import inspect

from ticket_agent.custody.aftermath import hold_back
from ticket_agent.custody.archive import HOME_FILES, Manifest, load_dump, new_private_file, open_archive
from ticket_agent.errors import Conflict
from ticket_agent.settings import PREFIX, Settings
from ticket_agent.stack.connect import reached_database
from ticket_agent.stack.home import RESTORING_FILE, claim_home
from ticket_agent.stack.servers import start_database
from ticket_agent.stack.supervisor import Supervisor
from ticket_agent.storage.migrations import migrate

# With these, the copy would open the original's servers.
_OF_THE_OLD_HOST = re.compile(
    rf"^(?=\s*(?:export\s+)?{PREFIX}(?:(?:DATABASE|REDIS|CHROMA)_URL|BACKUP_FOLDER)\b)".encode(), re.M | re.I
)


def restore(settings: Settings, path: Path) -> Manifest:
    """`up` refuses the home until all of it is done, so that a copy can never run with its sending free."""
    home, unfinished = settings.home, settings.home / RESTORING_FILE
    with open_archive(path) as (archive, manifest), claim_home(home):
        if unfinished.exists():
            shutil.rmtree(home / "postgres", ignore_errors=True)
        if (home / "postgres").exists():
            raise Conflict(f"{home} holds an installation. Set {PREFIX}HOME to a new folder.")
        supervisor = Supervisor(home, print)
        try:
            if not settings.database_url:
                unfinished.touch()
            running = start_database(supervisor, settings)
            with reached_database(running) as database:
                if inspect(database.engine).get_table_names():
                    raise Conflict(f"The database at {PREFIX}DATABASE_URL is not empty. Name a new one.")
                unfinished.touch()
                load_dump(running, archive)
                migrate(database)
                hold_back(database)
        finally:
            supervisor.stop()
        _restore_files(archive, home)
        unfinished.unlink()
    return manifest


def _restore_files(archive: zipfile.ZipFile, home: Path) -> None:
    """A file that the new home has already is the newer one."""
    for name in HOME_FILES:
        if name in archive.namelist() and not (home / name).exists():
            with new_private_file(home / name) as file:
                file.write(_OF_THE_OLD_HOST.sub(b"# ", archive.read(name)))
