"""The backup file: a zip of the home's settings files and a pg_dump of the database, which includes attachments."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import make_url

from ticket_agent.base.config_files import LARGEST_CONFIG
from ticket_agent.base.errors import Conflict, InvalidInput, Refusal, TooLarge
from ticket_agent.base.settings import SETTINGS_FILE, TOOLS_FILE, Settings
from ticket_agent.operations.stack.environment import server_environment
from ticket_agent.operations.stack.servers import SERVERS, fetch_programs
from ticket_agent.storage.schema import refuse_newer

FORMAT = 1
MANIFEST, DUMP = "manifest.json", "database.dump"
HOME_FILES = (SETTINGS_FILE, TOOLS_FILE)


@dataclass(frozen=True)
class Manifest:
    format: int
    revision: str
    made_at: str


@contextmanager
def new_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Create a file that only its owner can read. It gets its name only once it is complete and on the disk."""
    if path.exists():
        raise Conflict(f"{path} exists. Choose another name.")
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).rename(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from None


def write_archive(settings: Settings, revision: str, path: Path) -> None:
    """pg_dump reads one consistent snapshot, and does not block work on tickets."""
    manifest = Manifest(FORMAT, revision, datetime.now(UTC).isoformat(timespec="seconds"))
    with new_private_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(asdict(manifest)))
        for name in HOME_FILES:
            if (settings.home / name).is_file():
                archive.writestr(name, (settings.home / name).read_bytes())
        pg_dump = _running("pg_dump", "--format=custom", "--compress=zstd:1", settings=settings, stdout=subprocess.PIPE)
        with archive.open(DUMP, "w", force_zip64=True) as dump, pg_dump as process:
            shutil.copyfileobj(process.stdout, dump)


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Check the whole backup before yielding it, so that a damaged one is refused before anything is changed."""
    try:
        archive = zipfile.ZipFile(path)
        _refuse_oversized(archive, path)
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            raise InvalidInput(f"{path} was written by a newer ticket-agent. Upgrade ticket-agent to open it.")
        refuse_newer(str(manifest["revision"]), str(path))
        if archive.testzip() or DUMP not in archive.namelist():
            raise zipfile.BadZipFile
        known = Manifest(**manifest)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    # RuntimeError covers a password, an unknown kind of compression, and JSON that is nested too deeply.
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError:
        raise InvalidInput(f"{path} is damaged, or is no backup of ticket-agent.") from None
    with archive:
        yield archive, known


def _refuse_oversized(archive: zipfile.ZipFile, path: Path) -> None:
    """Refuse a zip bomb. A real dump is already compressed, so it is never much larger than the zip that holds it."""
    parts = archive.infolist()
    if any(part.filename != DUMP and part.file_size > LARGEST_CONFIG for part in parts) or (
        sum(part.file_size for part in parts) > 10 * path.stat().st_size + 3 * LARGEST_CONFIG
    ):
        raise TooLarge(f"{path} unpacks to far more than a backup of its size can, so it is no backup of ticket-agent.")


def load_dump(settings: Settings, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    """Load the dump and set the restore hold in one transaction, so that an interrupted restore cannot send replies."""
    # Older schemas lack the column. They need no hold, because no worker starts before they are migrated.
    hold = b"UPDATE installation SET held = true; " if manifest.revision >= "0009" else b""
    with tempfile.NamedTemporaryFile(dir=settings.home) as copy, archive.open(DUMP) as dump:
        shutil.copyfileobj(dump, copy)
        copy.flush()
        script = "--no-owner", "--no-privileges", "--file=-", copy.name
        quietly = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"
        with _running("psql", *quietly, settings=settings, stdin=subprocess.PIPE) as psql, suppress(BrokenPipeError):
            with _running("pg_restore", *script, stdout=subprocess.PIPE) as statements:
                # Servers older than Postgres 17 would refuse this setting.
                opening = statements.stdout.read(4096).replace(b"SET transaction_timeout = 0;", b"")
                psql.stdin.write(b"BEGIN;\n" + opening)
                shutil.copyfileobj(statements.stdout, psql.stdin)
            psql.stdin.write(b"RESET search_path; " + hold + b"COMMIT;\n")
            psql.stdin.flush()


@contextmanager
def _running(program: str, *options: str, settings: Settings | None = None, **pipes: Any) -> Iterator[Any]:
    """Run a Postgres client program, connected to the database if `settings` is given. A failure raises a Refusal."""
    command, environment = [str(fetch_programs(SERVERS) / program), *options], server_environment()
    if settings:
        url = make_url(str(settings.database_url)).set(drivername="postgresql").render_as_string(hide_password=False)
        connection: dict[str, Any] = conninfo_to_dict(url)
        # The password goes in the environment, because every user can read a command line.
        environment["PGPASSWORD"] = connection.pop("password", "")
        command += ["--no-password", f"--dbname={make_conninfo(**connection)}"]
    with tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(command, env=environment, stderr=stderr, **pipes)
        try:
            yield process
        finally:
            # Closing the pipe to a program that has failed raises an error. The program's stderr explains it better.
            with suppress(BrokenPipeError), process:
                pass
        stderr.seek(0)
        if process.returncode:
            # Only the first line is shown, because later ones may quote a customer's data.
            raise Refusal(stderr.readline().decode(errors="replace").strip() or f"{program} was stopped.")
