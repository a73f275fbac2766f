"""Starting a private Postgres, Valkey and Chroma, each only if the settings have no URL for it.

Postgres and Valkey are downloaded from conda-forge, into a cache that all of a user's homes share.
"""

import asyncio
import fcntl
import secrets
import shutil
import socket
import sys
from pathlib import Path

import platformdirs

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings
from ticket_agent.operations.stack.environment import server_environment
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.operations.stack.postgres import private_postgres
from ticket_agent.operations.stack.processes import Program, Supervisor

# This does what the `chroma` command does, but skips a second of imports that its Rust server never uses.
CHROMA = [sys.executable, "-P", "-c", "import sys, chromadb_rust_bindings as c; c.cli(['chroma', *sys.argv[1:]])"]
# A data folder opens only under the major version of Postgres that made it.
SERVERS = {"postgresql": 18, "valkey-server": 9}


def start_servers(supervisor: Supervisor, settings: Settings, *, database_only: bool = False) -> Settings:
    """Wait until the private servers answer, and return the settings with their URLs filled in."""
    private = {}
    if not settings.database_url:
        private["database_url"] = private_postgres(supervisor, fetch_programs(SERVERS))
    if not (settings.redis_url or database_only):
        private["redis_url"] = _private_valkey(settings.home / "valkey", fetch_programs(SERVERS))
    if not (settings.chroma_url or database_only):
        private["chroma_url"] = _private_chroma(settings.home / "chroma")
    programs = [program for _, program in private.values()]
    supervisor.start(*programs)
    supervisor.wait_until_ready(*programs)
    return settings.model_copy(update={setting: url for setting, (url, _) in private.items()})


def _private_valkey(folder: Path, programs: Path) -> tuple[str, Program]:
    port, password = free_port(), secrets.token_hex(24)
    folder.mkdir(mode=0o700, exist_ok=True)
    # The password is in a file because every user can read a command line. Valkey saves nothing to disk, since all work
    # is recorded in Postgres.
    (folder / "valkey.conf").write_text(f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\n')
    return f"redis://:{password}@{LOOPBACK}:{port}/0", Program(
        "valkey",
        [programs / "valkey-server", "valkey.conf"],
        folder,
        server_environment(),
        is_ready=lambda: _accepts_password(port, password),
    )


def _accepts_password(port: int, password: str) -> bool:
    try:
        with socket.create_connection((LOOPBACK, port), timeout=2) as connection:
            connection.sendall(f"AUTH {password}\r\n".encode())
            return connection.recv(64).startswith(b"+OK")
    except OSError:
        return False


def _private_chroma(folder: Path) -> tuple[str, Program]:
    port = free_port()
    return f"http://{LOOPBACK}:{port}", Program(
        "chroma",
        [*CHROMA, "run", "--path", ".", "--host", LOOPBACK, "--port", str(port)],
        folder,
        server_environment(),
        is_ready=lambda: responds_ok(LOOPBACK, port, "/api/v2/heartbeat"),
        before_start=lambda: folder.mkdir(mode=0o700, exist_ok=True),  # the folder may be deleted at any time
    )


def fetch_programs(packages: dict[str, int]) -> Path:
    """Return the folder of the packages' programs, at these major versions. Only the first call needs the network."""
    cache = platformdirs.user_cache_path("ticket-agent", ensure_exists=True)
    prefix = cache / "-".join(f"{name}-{major}" for name, major in packages.items())
    complete = prefix / "complete"
    if not complete.exists():
        with (cache / "download.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                print(f"Downloading {' and '.join(packages)} into {cache}", file=sys.stderr, flush=True)
                asyncio.run(_install(packages, prefix))
                complete.touch()
    return prefix / "bin"


async def _install(packages: dict[str, int], prefix: Path) -> None:
    import rattler

    specs = [f"{name} {major}.*" for name, major in packages.items()]
    try:
        gateway = rattler.Gateway(show_progress=True)
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix)
    except Exception as error:  # rattler's errors have no common base
        raise Refusal(
            f"The download from conda-forge failed: {error}\n"
            "The first start needs the network, unless TICKET_AGENT_DATABASE_URL and TICKET_AGENT_REDIS_URL "
            "name servers of your own. So does the first backup, for pg_dump."
        ) from None
