"""Opening the database for a command, with a clear message if its URL is wrong or Postgres is down."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy.exc import ArgumentError, OperationalError

from ticket_agent.base.disk import full_disk_notice
from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.storage.database import Database


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    try:
        database = Database(settings)
    except ArgumentError, ValueError:
        raise InvalidInput(f"{PREFIX}DATABASE_URL must look like postgresql://user:password@host:5432/name") from None
    with closing(database):
        try:
            database.engine.connect().close()
        except OperationalError as error:
            raise Refusal(f"Postgres cannot be reached. {_remedy(settings)}\n{error.orig}") from None
        yield database


def _remedy(settings: Settings) -> str:
    if not settings.private_database:
        return f"Check {PREFIX}DATABASE_URL."
    return full_disk_notice(settings.home) or f"Read {settings.home / 'logs/postgres.log'}."
