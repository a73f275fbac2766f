"""Filling a new home from a backup."""

import shutil
import zipfile
from pathlib import Path

from sqlalchemy import inspect

from ticket_agent.base.config_files import decode_config, read_variables, variables_in
from ticket_agent.base.errors import Conflict
from ticket_agent.base.settings import PREFIX, SETTINGS_FILE, TOOLS_FILE, Settings
from ticket_agent.operations.backups.after_restore import hold_back
from ticket_agent.operations.backups.archive import Manifest, load_dump, new_private_file, open_archive
from ticket_agent.operations.stack.connect import reached_database
from ticket_agent.operations.stack.home import RESTORING_FILE, claim_home, write_settings
from ticket_agent.operations.stack.servers import start_database
from ticket_agent.operations.stack.supervisor import Supervisor
from ticket_agent.storage.migrations import migrate

# With these, the copy would open the original's servers.
_OF_THE_OLD_HOST = [PREFIX + name for name in ("DATABASE_URL", "REDIS_URL", "CHROMA_URL", "BACKUP_FOLDER")]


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
                load_dump(running, archive, manifest)
                migrate(database)
                hold_back(database)
        finally:
            supervisor.stop()
        _restore_files(archive, home)
        if settings.database_url:
            # Or an `up` from another terminal would start an empty private one.
            write_settings(home / SETTINGS_FILE, {f"{PREFIX}DATABASE_URL": settings.database_url})
        unfinished.unlink()
    return manifest


def _restore_files(archive: zipfile.ZipFile, home: Path) -> None:
    """What the new home says wins. A setting that it lacks, such as where replies go, must not be lost."""
    names = archive.namelist()
    if TOOLS_FILE in names and not (home / TOOLS_FILE).exists():
        with new_private_file(home / TOOLS_FILE) as file:
            file.write(archive.read(TOOLS_FILE))
    if SETTINGS_FILE in names:
        # A value that is not UTF-8 is copied as it is, for `up` to name. It is no reason to refuse the data.
        old = variables_in(decode_config(archive.read(SETTINGS_FILE), f"The backup's {SETTINGS_FILE}"))
        own = read_variables(home / SETTINGS_FILE)
        write_settings(home / SETTINGS_FILE, {name: old[name] for name in old if name not in (*own, *_OF_THE_OLD_HOST)})
