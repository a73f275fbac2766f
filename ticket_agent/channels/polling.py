"""Running a channel's poll: in one process at a time, with its outcome recorded as the channel's health."""

import logging

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.channels.declaration import Poll
from ticket_agent.storage.database import Database
from ticket_agent.storage.service_health import HealthLog

log = logging.getLogger(__name__)


class Poller:
    def __init__(self, database: Database, settings: Settings, declared: Poll) -> None:
        self._database, self._declared, self._health = database, declared, HealthLog(database)
        self._read = declared.start(settings, database)

    def poll(self) -> None:
        with self._database.exclusively(self._declared.source, wait=False) as held:
            if not held:
                return
            cause = None
            try:
                self._read()
            except Exception as error:
                log_failure(log, f"The {self._declared.source} could not be read", error)
                cause = describe_error(error)
            self._health.record(f"{self._declared.name} in", cause)
