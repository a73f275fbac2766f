"""The command lines and environment variables of child processes."""

import os
import sys

from pydantic import SecretStr

from ticket_agent.base.settings import PREFIX, Settings

# An inherited LANGSMITH_TRACING would send every ticket's text to LangSmith.
TRACING = ("LANGSMITH_", "LANGCHAIN_", "OTEL_")
# By default glibc keeps the memory that each thread has freed, so a worker grows with every edit of an article.
ALLOCATOR = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": str(2**20), "MALLOC_TRIM_THRESHOLD_": str(2**24)}


def settings_variables(settings: Settings) -> dict[str, str]:
    """Return the environment variables from which `load_settings` would read exactly these settings."""
    return {
        PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in settings
        if value is not None
    }


def child_environment(settings: Settings) -> dict[str, str]:
    """Return the environment for the web process or a worker: our own, with exactly these settings and no tracing."""
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith((PREFIX, *TRACING))}
    return ALLOCATOR | inherited | settings_variables(settings)


def server_environment() -> dict[str, str]:
    """Return a minimal environment, since a server needs none of our secrets and would obey stray PG* variables."""
    needed = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")
    # Without a locale, Postgres on macOS becomes multithreaded while it starts, and gives up.
    return {name: os.environ[name] for name in needed if name in os.environ} | {"LC_ALL": "C"}


# The web process and the workers are run by name, because `ticket_agent` may not import them. -P keeps a `web` or
# `worker` folder in the current directory from taking their place.
_MODULE = [sys.executable, "-P", "-m"]
WORKER = [*_MODULE, "worker"]


def web_command(host: str, port: int) -> list[str]:
    return [*_MODULE, "web", "--host", host, "--port", str(port)]
