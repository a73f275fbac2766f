"""Bringing a database to the schema that this code needs."""

import base64
import secrets
from importlib import import_module
from pkgutil import iter_modules

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from ticket_agent.base.bundle import bundled
from ticket_agent.storage import models
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.base import Base
from ticket_agent.storage.models.installation import Installation
from ticket_agent.storage.schema import refuse_newer, stored_revision


def migrate(database: Database, *, demo: bool = False) -> None:
    """Safe to repeat, and to run from several processes at once. `demo` matters only for a new database."""
    config = _config()
    with database.exclusively("migrate"):
        refuse_newer(stored_revision(database))
        with database.engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        _create_checkpoint_tables(database)
        with database.transaction() as session:
            if session.get(Installation, 1) is None:
                session.add(
                    Installation(id=1, demo=demo, set_up=demo, webhook_secret=_new_secret(), reply_secret=_new_secret())
                )


def model_metadata() -> MetaData:
    for module in iter_modules(models.__path__, f"{models.__name__}."):
        import_module(module.name)
    return Base.metadata


def is_own_table(name: str | None, kind: str, _parents: object) -> bool:
    """Tells Alembic to ignore the checkpoint tables, which LangGraph migrates itself."""
    return not (kind == "table" and str(name).startswith("checkpoint"))


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(bundled("alembic")).replace("%", "%%"))
    return config


def _create_checkpoint_tables(database: Database) -> None:
    from langgraph.checkpoint.postgres import PostgresSaver

    # setup() builds indexes concurrently, which no transaction allows.
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        PostgresSaver(connection.connection.driver_connection).setup()  # type: ignore[arg-type]


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
