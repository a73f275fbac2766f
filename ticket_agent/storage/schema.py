"""Checking that a database has the schema that this code needs. It avoids Alembic, which is slow to import."""

import time
from contextlib import suppress

from sqlalchemy import func, select, text
from sqlalchemy.exc import OperationalError

from ticket_agent.base.bundle import bundled
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX
from ticket_agent.storage.database import Database

WAIT_SECONDS = 20


def known_revisions() -> list[str]:
    """Returns the revisions oldest first. The name of a migration's file begins with its revision."""
    return sorted(file.name.partition("_")[0] for file in (bundled("alembic") / "versions").glob("[0-9]*.py"))


def stored_revision(database: Database) -> str | None:
    with database.reading() as session:
        if session.scalar(select(func.to_regclass("alembic_version"))) is None:
            return None
        return session.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def refuse_newer(revision: str | None, what: str = "This database") -> None:
    if revision is not None and revision not in known_revisions():
        raise Refusal(f"{what} was written by a newer ticket-agent. Upgrade ticket-agent to open it.")


def require_current(database: Database) -> None:
    refuse_newer(revision := stored_revision(database))
    if revision != known_revisions()[-1]:
        raise Refusal("The database is older than this ticket-agent. Restart `up`, or run `ticket-agent migrate`.")


def wait_until_usable(database: Database) -> None:
    """Checks the schema, and waits for Postgres first if it is restarting. That is quicker than restarting too."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OperationalError):
            return require_current(database)
        time.sleep(0.25)
    raise Refusal(f"Postgres cannot be reached. Check {PREFIX}DATABASE_URL, with `ticket-agent doctor`.")
