"""Whether a database has the tables that this code needs. It loads no Alembic, so that every start can ask."""

import time
from contextlib import suppress

from sqlalchemy import func, select, text
from sqlalchemy.exc import OperationalError

from ticket_agent.base.bundle import bundled
from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import PREFIX
from ticket_agent.storage.database import Database

PATIENCE_SECONDS = 20


def known_revisions() -> list[str]:
    """Oldest first. A migration's file begins with its revision."""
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
    """For a process that starts while Postgres is restarting. Giving up would cost it another start."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OperationalError):
            return require_current(database)
        time.sleep(0.25)
    raise Refusal(f"Postgres cannot be reached. Check {PREFIX}DATABASE_URL, with `ticket-agent doctor`.")
