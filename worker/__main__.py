import os
import socket
import sys
import warnings
from pathlib import Path

from celery.exceptions import SecurityWarning

from ticket_agent.base.errors import Refusal
from ticket_agent.base.logs import configure_logging
from ticket_agent.base.settings import load_settings
from worker.app import create_app

# It warns of running as root because of pickled tasks, and we accept only JSON.
warnings.simplefilter("ignore", SecurityWarning)
try:
    settings = load_settings()
    configure_logging(settings.secrets)
    app = create_app(settings)
except Refusal as refusal:
    sys.exit(str(refusal))
# Celery prints its farewell past the logging module, in a line that is not JSON.
sys.__stdout__ = Path(os.devnull).open("w")  # type: ignore[misc]  # noqa: SIM115
worker = app.Worker(
    hostname=f"{os.getpid()}@{socket.gethostname()}",
    pool_cls="solo",
    quiet=True,
    loglevel="WARNING",
    without_gossip=True,
    without_heartbeat=True,
    without_mingle=True,
)
worker.start()
# Training or indexing may still occupy a thread. Both are safe to cut short, and neither is worth waiting for.
os._exit(worker.exitcode or 0)
