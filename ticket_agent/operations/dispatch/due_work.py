"""The rows that each batch task works on, and how many of them wait."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ARRAY, ColumnElement, Float, Text, all_, any_, bindparam, exists, func, select
from sqlalchemy.orm import Session

from ticket_agent.channels.registry import on_mail_queue
from ticket_agent.operations.dispatch.tasks import Task
from ticket_agent.storage.models.base import Leased
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import BacktestCase, Fork
from ticket_agent.storage.models.runs import Run
from ticket_agent.tickets.outbox.claims import NOT_HELD, READY


class Rows(NamedTuple):
    table: type[Leased]
    which: ColumnElement[bool]

    @property
    def due(self) -> ColumnElement[bool]:
        return self.which & (self.table.due_at <= func.now())


@dataclass(frozen=True)
class Backlog:
    # The rows that are due and that no worker has claimed.
    waiting: int
    oldest_seconds: float


# The names are read when a statement runs, because extensions must not be loaded while this module is imported.
_MAIL_CHANNELS = bindparam("mail_channels", callable_=on_mail_queue, type_=ARRAY(Text))
BY_MAIL, NOT_BY_MAIL = OutboxItem.channel == any_(_MAIL_CHANNELS), OutboxItem.channel != all_(_MAIL_CHANNELS)
ROWS = {
    Task.RUN_TICKETS: Rows(Run, Run.queue == "tickets"),
    Task.RUN_DECISIONS: Rows(Run, Run.queue == "decisions"),
    Task.DELIVER: Rows(OutboxItem, READY & NOT_HELD & NOT_BY_MAIL),
    Task.SEND_MAIL: Rows(OutboxItem, READY & NOT_HELD & BY_MAIL),
    Task.RUN_FORKS: Rows(Fork, Fork.status == "running"),
    Task.RUN_BACKTESTS: Rows(BacktestCase, BacktestCase.status == "running"),
}
# By the label that the metrics give each. Backtests are left out, because they are meant to wait.
_WATCHED = {
    "messages": ROWS[Task.RUN_TICKETS],
    "decisions": ROWS[Task.RUN_DECISIONS],
    "outbox": Rows(OutboxItem, READY),
    "forks": ROWS[Task.RUN_FORKS],
}
_ANY_DUE = select(*(exists().where(rows.due) for rows in ROWS.values()))


def tasks_with_due_rows(session: Session) -> list[Task]:
    return [task for task, is_due in zip(ROWS, session.execute(_ANY_DUE).one(), strict=True) if is_due]


def read_backlogs(session: Session) -> dict[str, Backlog]:
    backlogs = {}
    for name, rows in _WATCHED.items():
        age = func.date_part("epoch", func.now() - func.min(rows.table.due_at), type_=Float)
        waiting, oldest = session.execute(select(func.count(), age).where(rows.due)).one()
        backlogs[name] = Backlog(waiting, oldest or 0)
    return backlogs
