"""Downloading Postgres and Valkey from conda-forge, into a cache that all of a user's homes share."""

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

import platformdirs

from ticket_agent.base.errors import Refusal

# A data folder opens only under the major version of Postgres that made it.
SERVERS = {"postgresql": 18, "valkey-server": 9}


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
