"""The Postgres and Valkey programs, fetched once for all of a user's homes."""

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

import platformdirs

from ticket_agent.errors import Refusal

# A data folder opens only under the major version of Postgres that made it.
PACKAGES = {"postgresql": 18, "valkey-server": 9}


def server_programs() -> Path:
    """The folder that holds the programs. Only the first call needs the network."""
    cache = platformdirs.user_cache_path("ticket-agent", ensure_exists=True)
    prefix = cache / "-".join(f"{name}-{major}" for name, major in PACKAGES.items())
    complete = prefix / "complete"
    if not complete.exists():
        with (cache / "download.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                print(f"Downloading Postgres and Valkey into {cache}", file=sys.stderr, flush=True)
                asyncio.run(_install(prefix))
                complete.touch()
    return prefix / "bin"


async def _install(prefix: Path) -> None:
    import rattler

    specs = [f"{name} {major}.*" for name, major in PACKAGES.items()]
    try:
        gateway = rattler.Gateway(show_progress=True)
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix)
    except Exception as error:  # rattler's errors have no common base
        raise Refusal(
            f"Postgres and Valkey could not be fetched from conda-forge: {error}\n"
            "The first start needs the network, unless TICKET_AGENT_DATABASE_URL and TICKET_AGENT_REDIS_URL "
            "name servers of your own."
        ) from None
