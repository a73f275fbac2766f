"""The Celery app, for `celery --app worker.app inspect`, `flower` and the like. `ticket-agent worker` runs it."""

import sys

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import load_settings
from worker.tasks import create_app

try:
    settings = load_settings()
    app = create_app(settings)
except Refusal as refusal:
    sys.exit(str(refusal))
