"""Running a channel's poll: in one process at a time, with its outcome recorded as the channel's health."""

import logging
from functools import cache, partial

from ticket_agent.base.logs import describe_error, log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.channels.declaration import POLL_SECONDS, Channel
from ticket_agent.storage.database import Database
from ticket_agent.storage.service_health import HealthLog
from ticket_agent.tickets.intake import accept

log = logging.getLogger(__name__)


class Poller:
    """A poll that fails to start is named in the log and tried again, and the worker's other tasks go on."""

    def __init__(self, database: Database, settings: Settings, channel: Channel) -> None:
        assert channel.poll, "A poller is made only for a channel that polls."
        self._database, self._channel, self._health = database, channel, HealthLog(database)
        self._lock = channel.poll.source or channel.poll_name
        # `cache` remembers no exception.
        self._started = cache(partial(channel.poll.start, settings, database))
        self.seconds = POLL_SECONDS
        try:
            self.seconds = float(channel.poll.seconds(settings))
            self._started()
        except (Exception, SystemExit) as error:
            log_failure(log, f'The poll of the channel "{channel.name}" failed to start', error)

    def poll(self) -> None:
        name, cause = self._channel.poll_name, None
        with self._database.exclusively(self._lock, wait=False) as held:
            if not held:
                return
            try:
                for submission in self._started()() or ():
                    accept(self._database, [submission])
            except (Exception, SystemExit) as error:
                log_failure(log, f'The poll of the channel "{self._channel.name}" failed', error)
                cause = describe_error(error)
            self._health.record(name, cause)
