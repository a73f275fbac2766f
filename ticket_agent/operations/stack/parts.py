"""The web process and the workers. They are named here and never imported."""

import sys

# -P keeps a `web` or `worker` folder in the current directory from taking their place.
_MODULE = [sys.executable, "-P", "-m"]
WORKER = [*_MODULE, "worker"]


def web_command(host: str, port: int) -> list[str]:
    return [*_MODULE, "web", "--host", host, "--port", str(port)]
