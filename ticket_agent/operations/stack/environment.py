"""What child processes find in their environment."""

import os
import sys

from pydantic import SecretStr

from ticket_agent.base.settings import PREFIX, Settings

# An inherited LANGSMITH_TRACING would send every ticket's text to LangSmith.
TRACING = ("LANGSMITH_", "LANGCHAIN_", "OTEL_")
# Left to itself, glibc keeps what each thread has freed, and a worker grows with every edit of an article.
ALLOCATOR = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": str(2**20), "MALLOC_TRIM_THRESHOLD_": str(2**24)}


def settings_variables(settings: Settings) -> dict[str, str]:
    """The variables from which `load_settings` makes these settings again."""
    return {
        PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in settings
        if value is not None
    }


def child_environment(settings: Settings) -> dict[str, str]:
    """This process's environment, with exactly these settings and no tracing."""
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith((PREFIX, *TRACING))}
    return ALLOCATOR | inherited | settings_variables(settings)


def server_environment() -> dict[str, str]:
    """The servers need no key of ours, and would obey PG* and CHROMA_* variables meant for others."""
    needed = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")
    # Without a locale, Postgres on macOS becomes multithreaded while it starts, and gives up.
    return {name: os.environ[name] for name in needed if name in os.environ} | {"LC_ALL": "C"}


# -P keeps a `web` or `worker` folder in the current directory from taking their place.
_MODULE = [sys.executable, "-P", "-m"]
WORKER = [*_MODULE, "worker"]


def web_command(host: str, port: int) -> list[str]:
    return [*_MODULE, "web", "--host", host, "--port", str(port)]
