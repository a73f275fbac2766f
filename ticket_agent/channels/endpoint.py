"""What the web process gives to a channel's routes."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Protocol

from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from ticket_agent.base.errors import NotAuthenticated
from ticket_agent.base.logs import describe_error
from ticket_agent.base.settings import Settings
from ticket_agent.storage.accounts.tokens import token_holder
from ticket_agent.storage.database import Database
from ticket_agent.storage.service_health import HealthLog
from ticket_agent.tickets.incoming import Submission
from ticket_agent.tickets.intake import Intake, IntakeResult


class WebProcess(Protocol):
    settings: Settings
    database: Database
    intake: Intake

    def start_runs(self) -> None:
        """Tells the workers that tickets are due."""


class Endpoint:
    """A route must answer with a 2xx only after `accept` or `store` has returned, since only then is the message safe.

    A Refusal that a route raises becomes a 4xx answer, such as 401 for NotAuthenticated and 422 for InvalidInput.
    """

    def __init__(self, channel: str, process: WebProcess) -> None:
        self._direction, self._process = f"{channel} in", process
        self._health = HealthLog(process.database)

    @property
    def settings(self) -> Settings:
        """Read this for each request, because the set-up changes the settings while the web process runs."""
        return self._process.settings

    @property
    def database(self) -> Database:
        return self._process.database

    async def accept(self, submission: Submission) -> IntakeResult:
        """Commits a customer's message, and has a worker answer it."""
        result = await self._process.intake(submission)
        self._process.start_runs()
        return result

    async def store[Result](self, work: Callable[[Session], Result]) -> Result:
        """For an event that needs more than `accept`: commits `work`, which is repeated if it meets a conflict."""
        result = await run_in_threadpool(self.database.retrying, work)
        self._process.start_runs()
        return result

    async def require_token(self, headers: Mapping[str, str]) -> None:
        """Requires an API token that may submit tickets, as bearer or as the password of Basic credentials."""
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                user, _, password = base64.b64decode(secret).decode().partition(":")
                secret = password or user
        if not secret:
            raise NotAuthenticated("Send an API token as bearer, or as the password of Basic credentials.")
        await run_in_threadpool(self._check_token, secret)

    @asynccontextmanager
    async def track_health(self) -> AsyncIterator[None]:
        """Records whether the block worked or raised, for the channels page."""
        cause = None
        try:
            yield
        except Exception as error:
            cause = error.detail if isinstance(error, HTTPException) else describe_error(error)
            raise
        finally:
            if self._health.should_record(self._direction, cause):
                # Not awaited, so that the answer does not wait for this write.
                asyncio.get_running_loop().run_in_executor(None, self._health.record, self._direction, cause)

    def _check_token(self, secret: str) -> None:
        with self.database.transaction() as session:
            if not token_holder(session, secret).can("submitter"):
                # The answer is 401, because a 403 makes Postmark give a mail up for good.
                raise NotAuthenticated("This token may not submit tickets.")
