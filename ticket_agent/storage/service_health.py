"""Recording when each channel and the chat model last worked, and how each last failed."""

import logging
import time
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from ticket_agent.base.logs import log_failure
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.channels import ChannelHealth

log = logging.getLogger(__name__)

# An unchanged state is written at most this often, so that a busy channel costs next to nothing.
REPEAT_SECONDS = 5
MODEL = "model"


class HealthLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._written: dict[str, tuple[bool, float]] = {}

    def should_record(self, name: str, error: str | None) -> bool:
        """Whether `record` is due. This does not touch the database, so an event loop can call it directly."""
        worked, at = self._written.get(name, (None, 0))
        if worked == (error is None) and time.monotonic() < at + REPEAT_SECONDS:
            return False
        self._written[name] = error is None, time.monotonic()
        return True

    def record(self, name: str, error: str | None, *, one_message: bool = False) -> None:
        """`one_message` marks a failure such as a wrong address, which does not count as an outage of the channel."""
        values: dict[str, Any] = {"worked_at": func.now(), "failing_since": None}
        changes = values
        if error is not None:
            since = None if one_message else func.now()
            values = {"failed_at": func.now(), "error": storable(error), "failing_since": since}
            changes = values | {"failing_since": func.coalesce(ChannelHealth.failing_since, since)}
        row = insert(ChannelHealth).values(name=name, **values)
        try:
            with self._database.transaction() as session:
                session.execute(row.on_conflict_do_update(index_elements=[ChannelHealth.name], set_=changes))
        except SQLAlchemyError as failure:
            log_failure(log, "A channel's health could not be recorded", failure)


def read_health(session: Session) -> dict[str, ChannelHealth]:
    return {row.name: row for row in session.scalars(select(ChannelHealth))}
