"""A backup's file: a zip of Postgres's own dump, which holds the attachments too, and the home's settings."""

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
from ticket_agent.operations.stack.download import SERVERS, fetch_programs
from ticket_agent.operations.stack.environment import server_environment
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
    """Only its owner can read it, and it appears under its name only once it is whole and on the disk."""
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
    """pg_dump sees one moment throughout, and blocks no ticket."""
    manifest = Manifest(FORMAT, revision, datetime.now(UTC).isoformat(timespec="seconds"))
    with new_private_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(asdict(manifest)))
        for name in HOME_FILES:
            if (settings.home / name).is_file():
                archive.writestr(name, (settings.home / name).read_bytes())
        with (
            archive.open(DUMP, "w", force_zip64=True) as dump,
            _running(
                "pg_dump", "--format=custom", "--compress=zstd:1", settings=settings, stdout=subprocess.PIPE
            ) as process,
        ):
            shutil.copyfileobj(process.stdout, dump)


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Reads it through once, so that a damaged one changes nothing."""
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
    """A database may have any size, but its dump is already compressed, so zipping it again gains little."""
    parts = archive.infolist()
    if any(part.filename != DUMP and part.file_size > LARGEST_CONFIG for part in parts) or (
        sum(part.file_size for part in parts) > 10 * path.stat().st_size + 3 * LARGEST_CONFIG
    ):
        raise TooLarge(f"{path} unpacks to far more than a backup of its size can, so it is no backup of ticket-agent.")


def load_dump(settings: Settings, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    """In one transaction, which also holds sending back: an interrupted restore leaves nothing that could send."""
    # No worker opens an older schema, which lacks the column.
    hold = b"UPDATE installation SET held = true; " if manifest.revision >= "0009" else b""
    with tempfile.NamedTemporaryFile(dir=settings.home) as copy, archive.open(DUMP) as dump:
        shutil.copyfileobj(dump, copy)
        copy.flush()
        script = "--no-owner", "--no-privileges", "--file=-", copy.name
        quietly = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"
        with _running("psql", *quietly, settings=settings, stdin=subprocess.PIPE) as psql, suppress(BrokenPipeError):
            with _running("pg_restore", *script, stdout=subprocess.PIPE) as statements:
                # Postgres knows this setting only from version 17.
                opening = statements.stdout.read(4096).replace(b"SET transaction_timeout = 0;", b"")
                psql.stdin.write(b"BEGIN;\n" + opening)
                shutil.copyfileobj(statements.stdout, psql.stdin)
            psql.stdin.write(b"RESET search_path; " + hold + b"COMMIT;\n")
            psql.stdin.flush()


@contextmanager
def _running(program: str, *options: str, settings: Settings | None = None, **pipes: Any) -> Iterator[Any]:
    """With `settings`, it is connected to their database."""
    command, environment = [str(fetch_programs(SERVERS) / program), *options], server_environment()
    if settings:
        url = make_url(str(settings.database_url)).set(drivername="postgresql").render_as_string(hide_password=False)
        connection: dict[str, Any] = conninfo_to_dict(url)
        # Every user can read a command line.
        environment["PGPASSWORD"] = connection.pop("password", "")
        command += ["--no-password", f"--dbname={make_conninfo(**connection)}"]
    with tempfile.TemporaryFile() as words:
        process = subprocess.Popen(command, env=environment, stderr=words, **pipes)
        try:
            yield process
        finally:
            # Closing the pipe to one that has given up fails. Its own words say why.
            with suppress(BrokenPipeError), process:
                pass
        words.seek(0)
        if process.returncode:
            # Later lines may quote a row.
            raise Refusal(words.readline().decode(errors="replace").strip() or f"{program} was stopped.")
