import os
import socket
import sys
import warnings
from pathlib import Path

from celery.exceptions import SecurityWarning

from ticket_agent.base.errors import Refusal
from ticket_agent.channels.registry import check_settings
from ticket_agent.operations.dispatch.tasks import QUEUE_PREFIX
from worker.app import app, settings

try:
    check_settings(settings)
except Refusal as refusal:
    sys.exit(str(refusal))
# Celery warns of running as root because of pickled tasks, and this app accepts only JSON.
warnings.simplefilter("ignore", SecurityWarning)
# Celery prints its farewell past the logging module, in a line that is not JSON.
sys.__stdout__ = Path(os.devnull).open("w")  # type: ignore[misc]  # noqa: SIM115
worker = app.Worker(
    hostname=f"{os.getpid()}@{socket.gethostname()}",
    queues=[QUEUE_PREFIX + queue for queue in settings.worker_queues],
    quiet=True,
    without_gossip=True,
    without_mingle=True,
)
worker.start()
# An ordinary exit would wait for a chore that was cut short, such as training, whose thread is still running.
os._exit(worker.exitcode or 0)
