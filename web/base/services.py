"""The objects that a web process shares between requests. A route gets them through a `Services` parameter."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, cast

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from ticket_agent.assistant.checks.extensions import require_installed_checks
from ticket_agent.assistant.tools.declarations import load_tools
from ticket_agent.base.settings import Settings
from ticket_agent.operations.dispatch.broker import TaskSender, celery_app
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.operations.health.monitor import Monitor
from ticket_agent.storage.batching import Batcher
from ticket_agent.storage.database import ANSWER_SECONDS, Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.schema import wait_until_usable
from ticket_agent.tickets.customer_feed import read_updates
from ticket_agent.tickets.intake import Intake

if TYPE_CHECKING:
    from ticket_agent.knowledge.library import Library


class AppServices:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings, ANSWER_SECONDS)
        wait_until_usable(self.database)
        require_installed_checks(self.database)
        self.monitor = Monitor(self.database, lambda: self.settings)
        self.tasks = TaskSender(celery_app(settings))
        self.intake = Intake(self.database)
        self.tools = load_tools(settings)
        self.read_updates = Batcher(partial(read_updates, self.database), limit=500)
        self.open_streams = 0
        # Until this monotonic time the workers are restarting with new settings, so their absence is normal.
        self.restarting_until = 0.0
        with self.database.reading() as session:
            self.demo, self.feed_secret = installation(session).demo, installation(session).feed_secret

    @contextmanager
    def transaction(self, then: Task | None = None) -> Iterator[Session]:
        """Open a transaction, and send the task `then` after it commits."""
        with self.database.transaction() as session:
            yield session
        if then:
            self.tasks.send(then)

    def start_runs(self) -> None:
        self.tasks.send(Task.RUN_TICKETS)

    @cached_property
    def library(self) -> Library:
        from ticket_agent.knowledge.library import Library  # slow to import, and few requests need it

        return Library(self.database, self.settings)


def services_of(request: Request) -> AppServices:
    return cast(AppServices, request.app.state.services)


async def _services(request: Request) -> AppServices:
    """This is async because FastAPI would run a plain function in a thread, for every request."""
    return services_of(request)


Services = Annotated[AppServices, Depends(_services)]
