from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, cast

from fastapi import Depends, Request

from ticket_agent.batching import Batcher
from ticket_agent.channels.signing import load_secrets
from ticket_agent.engine.hints import Hints
from ticket_agent.settings import Settings
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.tickets import intake

if TYPE_CHECKING:
    from ticket_agent.desk.library import Library


class AppServices:
    """What a web process keeps for its lifetime."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.hints = Hints(settings)
        self.accept = Batcher(partial(intake.accept, self.database))
        self.webhook_secret = load_secrets(settings, self.database).incoming
        with self.database.reading() as session:
            self.demo = installation(session).demo

    @cached_property
    def library(self) -> "Library":
        from ticket_agent.desk.library import Library  # the encoder and its libraries, which few requests need

        return Library(self.database, self.settings)


def services_of(request: Request) -> AppServices:
    return cast(AppServices, request.app.state.services)


async def _services(request: Request) -> AppServices:
    return services_of(request)


Services = Annotated[AppServices, Depends(_services)]
