"""Run by `ticket-agent migrate`, and by `alembic revision --autogenerate` against a running installation."""

from alembic import context
from sqlalchemy import Connection

from ticket_agent.base.settings import load_settings
from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import is_own_table, model_metadata


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=model_metadata(), include_name=is_own_table, compare_server_default=True
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(load_settings()).engine.begin() as opened:
        run(opened)
