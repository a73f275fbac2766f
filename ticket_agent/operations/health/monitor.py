"""Checking for problems periodically, and alerting staff.

The monitor runs in the web process and sends its alerts directly, not through the outbox, because the workers or the
database may be what has failed.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from ticket_agent.base.logs import log_failure
from ticket_agent.base.settings import Settings
from ticket_agent.channels.delivery import built_in_senders
from ticket_agent.channels.posting import Poster
from ticket_agent.channels.registry import can_send
from ticket_agent.operations.health.problems import NO_DATABASE, DatabaseDisk, Problem, find_problems, full_disk
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.accounts import User
from ticket_agent.tickets.outbox.attempts import Attempt, Sender
from ticket_agent.tickets.outbox.enqueue import alert_channels

log = logging.getLogger(__name__)

# A problem must be found by this many checks in a row before an alert, so that a restart wakes nobody.
CHECKS_BEFORE_ALERT = 3
REMIND_SECONDS = 24 * 3600
RETRY_CHECKS = 6

# A channel's name, and for mail the address.
Recipient = tuple[str, str]


class Monitor:
    def __init__(self, database: Database, current_settings: Callable[[], Settings]) -> None:
        self.problems: list[Problem] = []
        self.disk = DatabaseDisk(current_settings(), database)
        self._database, self._current_settings = database, current_settings
        self._times_seen: dict[str, int] = {}
        # By problem name and recipient: when the next alert is due, and the problem that was last sent.
        self._next_alert: dict[tuple[str, Recipient], float] = {}
        self._alerted: dict[tuple[str, Recipient], Problem] = {}
        # These are refreshed at each check, so that an alert can still be sent when the database is down.
        self._senders: tuple[Settings | None, dict[str, Sender]] = None, {}
        self._recipients: list[Recipient] = []

    async def run(self) -> None:
        async with aclosing(Poster()) as poster:
            with suppress(SQLAlchemyError):
                await asyncio.to_thread(self._find_recipients, poster)
            while True:
                await asyncio.sleep(self._current_settings().watch_seconds)
                try:
                    await self._check(poster)
                except Exception as error:
                    log_failure(log, "The health check failed", error)

    async def _check(self, poster: Poster) -> None:
        try:
            self.problems = await asyncio.to_thread(self._find_problems, poster)
        except SQLAlchemyError as error:
            no_room = full_disk(self._current_settings())
            # The other problems cannot be checked without the database, so they are assumed to continue.
            others = [problem for problem in self.problems if problem not in (NO_DATABASE, no_room)]
            self.problems = [no_room if self.disk.explains(error) else NO_DATABASE, *others]
        self._times_seen = {one.name: self._times_seen.get(one.name, 0) + 1 for one in self.problems}
        for problem in self.problems:
            if self._times_seen[problem.name] == CHECKS_BEFORE_ALERT:
                # The problem's text is not logged, because a server's error in it may quote a customer's address.
                log.warning("Problem with: %s. %s", problem.name, problem.remedy)
            if self._times_seen[problem.name] >= CHECKS_BEFORE_ALERT:
                await asyncio.gather(*(self._alert_if_due(problem, recipient) for recipient in self._recipients))
        for key in [key for key in self._next_alert if key[0] not in self._times_seen]:
            del self._next_alert[key]
            if ended := self._alerted.pop(key, None):
                await self._send(key[1], "health.recovered", ended.name, f"Mended: {ended.text}")

    def _find_problems(self, poster: Poster) -> list[Problem]:
        # Workers do this too, but the only worker may be frozen while it locks a ticket that intake waits for.
        self._database.end_stalled_sessions()
        self._find_recipients(poster)
        no_room = [full_disk(self._current_settings())] if self.disk.is_full() else []
        with self._database.reading() as session:
            return no_room + find_problems(session, self._current_settings())

    def _find_recipients(self, poster: Poster) -> None:
        settings = self._current_settings()
        if settings is not self._senders[0]:
            self._senders = settings, built_in_senders(settings, self._database, poster)
        with self._database.reading() as session:
            admins = session.scalars(select(User.email).filter_by(role="admin", active=True)).all()
        self._recipients = [(channel, "") for channel in alert_channels(settings)]
        self._recipients += [("email", admin) for admin in admins if can_send(settings, "email")]

    async def _alert_if_due(self, problem: Problem, recipient: Recipient) -> None:
        key = problem.name, recipient
        if time.monotonic() >= self._next_alert.get(key, 0):
            if sent := await self._send(recipient, "health.trouble", problem.name, str(problem)):
                self._alerted[key] = problem
            retry = RETRY_CHECKS * self._current_settings().watch_seconds
            self._next_alert[key] = time.monotonic() + (REMIND_SECONDS if sent else retry)

    async def _send(self, recipient: Recipient, event: str, name: str, text: str) -> bool:
        (channel, address), url = recipient, self._current_settings().link("/settings/channels")
        payload = {"type": event, "data": {"text": text, "url": url, "trouble": name}}
        payload |= {"customer": {"email": address}, "subject": f"ticket-agent: {text.partition('. ')[0][:150]}"}
        alert = Attempt.without_outbox("alert", channel, payload, f"{text}\n\n{url}")
        sender = self._senders[1].get(channel)
        # A repeated alert is better than a lost one, so nothing is recorded before it is sent.
        if sender is None or await sender.send(alert):
            log.warning("An alert could not be sent by %s", channel)
            return False
        return True
