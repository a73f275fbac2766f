"""How much work waits, and for how long."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Float, func, select
from sqlalchemy.orm import Session

from ticket_agent.storage.leases import Leased
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import Fork
from ticket_agent.storage.models.runs import Run
from ticket_agent.tickets.outbox.claims import READY


@dataclass(frozen=True)
class Backlog:
    # Due, and not in a worker's hands.
    waiting: int
    oldest_seconds: float


def read_backlogs(session: Session) -> dict[str, Backlog]:
    lanes: dict[str, tuple[type[Leased], ColumnElement[bool]]] = {
        "messages": (Run, Run.lane == "messages"),
        "decisions": (Run, Run.lane == "decisions"),
        "outbox": (OutboxItem, READY),
        "forks": (Fork, Fork.status == "running"),
    }
    backlogs = {}
    for name, (table, which) in lanes.items():
        age = func.date_part("epoch", func.now() - func.min(table.due_at), type_=Float)
        waiting, oldest = session.execute(select(func.count(), age).where(which, table.due_at <= func.now())).one()
        backlogs[name] = Backlog(waiting, oldest or 0)
    return backlogs
