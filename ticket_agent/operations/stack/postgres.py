"""A private Postgres. It listens on a socket in the home folder, or on loopback if that path is too long."""

import os
import secrets
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote, urlencode

import psutil

from ticket_agent.base.errors import Refusal
from ticket_agent.operations.stack.environment import server_environment
from ticket_agent.operations.stack.network import LOOPBACK, free_port
from ticket_agent.operations.stack.processes import Program, Supervisor, stop_processes

USER = "ticket_agent"
SOCKET_PATH_BYTES = 100
NOBODY = 65534
OPTIONS = {
    "max_connections": 300,
    "timezone": "UTC",
    "jit": "off",  # compiling a query takes longer than running any of ours
    # Failed statements and the details of errors quote customers' text.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
# Postgres refuses to run as root, and another user cannot enter the home. Each of these command prefixes solves both: a
# user namespace, or (in Docker) `nobody` with root's access to files. The value is the owner that the data needs.
_NOT_ROOT = {
    f"unshare --user --map-user={NOBODY} --map-group={NOBODY}": 0,
    f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups --securebits=+no_setuid_fixup "
    "--inh-caps=-all,+dac_override --ambient-caps=+dac_override": NOBODY,
}


def private_postgres(supervisor: Supervisor, programs: Path) -> tuple[str, Program]:
    """Return the database's URL and the program to start. The data folder is created if it is missing."""
    data = supervisor.home / "postgres"
    runner, owner = _unprivileged(programs, supervisor.home)
    if not data.exists():
        _create(supervisor, [*runner, programs / "initdb"], data, owner)
    if not (data / "PG_VERSION").exists():
        raise Refusal(f"{data} holds no database. Put its files back, or remove the folder to start with an empty one.")
    _set_owner(data, owner)
    password = _stored_password(data) or _new_password([*runner, programs / "postgres"], data)

    # Postgres and libpq read a comma as the end of a folder's name.
    on_socket = len(os.fsencode(data / ".s.PGSQL.5432")) <= SOCKET_PATH_BYTES and "," not in str(data)
    host, port = (str(data), 5432) if on_socket else (LOOPBACK, free_port())
    options = OPTIONS | {
        "port": port,
        "listen_addresses": "" if on_socket else host,
        "unix_socket_directories": host if on_socket else "",
    }
    query = urlencode({"host": host, "port": port, "sslmode": "disable", "gssencmode": "disable"}, quote_via=quote)
    url = f"postgresql://{USER}:{password}@/postgres?{query}"
    return url, Program(
        "postgres",
        [*runner, programs / "postgres", "-D", data, *(f"--{name}={value}" for name, value in options.items())],
        data,
        server_environment(),
        is_ready=lambda: _accepts_connections(data),
        before_start=lambda: _clear_leftovers(data),
        stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
    )


def _unprivileged(programs: Path, home: Path) -> tuple[list[str], int]:
    """Return the command prefix that runs Postgres as a user other than root, and the uid that must own its data."""
    if os.geteuid() != 0:
        return [], os.geteuid()
    for prefix, owner in _NOT_ROOT.items():
        runner = prefix.split()
        check = [*runner, "test", "-x", str(programs / "postgres"), "-a", "-w", str(home)]
        if shutil.which(runner[0]) and subprocess.run(check, capture_output=True).returncode == 0:
            return runner, owner
    raise Refusal(
        "Postgres does not run as root, and neither `unshare` nor `setpriv` can give it another user here. "
        "Run ticket-agent as an ordinary user, or set TICKET_AGENT_DATABASE_URL to a Postgres of your own."
    )


def _create(supervisor: Supervisor, initdb: list[str | Path], data: Path, owner: int) -> None:
    # The folder is built under another name, so that an interrupted first start leaves no half-made database.
    temporary = data.with_suffix(".new")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(mode=0o700)
    _set_owner(temporary, owner)
    password = data.with_suffix(".password")
    password.touch(mode=0o600)
    password.write_text(secrets.token_hex(24))
    access = [f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
    # The built-in locale knows Unicode's letter cases and is the same on every system.
    text = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    command = [*initdb, f"--pgdata={temporary}", "--no-instructions", *access, *text]
    supervisor.run(Program("initdb", command, supervisor.home, server_environment()))
    password.rename(temporary / "password")
    temporary.rename(data)


def _stored_password(data: Path) -> str:
    file = data / "password"
    return file.read_text("utf-8", "replace").strip() if file.exists() else ""


def _new_password(postgres: list[str | Path], data: Path) -> str:
    """Replace a lost password, which only `up` uses. Postgres asks for no password in single-user mode."""
    _clear_leftovers(data)
    password = secrets.token_hex(24)
    changed = subprocess.run(
        [*postgres, "--single", "-D", data, "--exit_on_error=on", "--log_min_error_statement=panic", "postgres"],
        input=f"ALTER ROLE {USER} PASSWORD '{password}'\n",
        env=server_environment(),
        cwd=data,
        capture_output=True,
        text=True,
    )
    if changed.returncode:
        raise Refusal(f"{data / 'password'} is missing, and Postgres could not be given a new one.\n{changed.stderr}")
    (data / "password").touch(mode=0o600)
    (data / "password").write_text(password)
    return password


def _set_owner(data: Path, owner: int) -> None:
    if os.geteuid() == 0:
        for path in [data, *data.rglob("*")]:
            if path.lstat().st_uid != owner:
                os.lchown(path, owner, owner)


def _accepts_connections(data: Path) -> bool:
    # Postgres writes its status on the last line of this file, which is also what pg_ctl waits for.
    try:
        return (data / "postmaster.pid").read_bytes().split()[-1:] == [b"ready"]
    except FileNotFoundError:
        return False


def _clear_leftovers(data: Path) -> None:
    """Remove a killed Postgres's processes and lock files. It would not start while any process has its old pid."""
    if (data / "postmaster.pid").exists():
        servers = (process for process in psutil.process_iter(["name", "cwd"]) if process.info["name"] == "postgres")
        stop_processes((process, signal.SIGQUIT) for process in servers if process.info["cwd"] == str(data.resolve()))
    for lock in [data / "postmaster.pid", *data.glob(".s.PGSQL.*")]:
        lock.unlink(missing_ok=True)
