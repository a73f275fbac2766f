"""Which workers are alive and which queues they take, for readiness and health checks."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.base.settings import QUEUES, Queue
from ticket_agent.storage.leases import seconds_from_now
from ticket_agent.storage.models.runs import WorkerPresence

PRESUMED_DEAD_AFTER = 20
_IS_ALIVE = WorkerPresence.seen_at > seconds_from_now(-PRESUMED_DEAD_AFTER)


def report_alive(session: Session, worker_id: UUID, host: str, queues: Collection[Queue]) -> None:
    report = insert(WorkerPresence).values(id=worker_id, host=host, queues=list(queues))
    session.execute(report.on_conflict_do_update(index_elements=[WorkerPresence.id], set_={"seen_at": func.now()}))


def report_gone(session: Session, worker_id: UUID) -> None:
    long_dead = WorkerPresence.seen_at < seconds_from_now(-3600)
    session.execute(delete(WorkerPresence).where((WorkerPresence.id == worker_id) | long_dead))


def count_alive(session: Session, host: str | None = None) -> int:
    alive = select(func.count()).where(_IS_ALIVE)
    return session.scalar(alive.where(WorkerPresence.host == host) if host else alive) or 0


def worker_is_alive(session: Session, host: str | None = None) -> bool:
    return count_alive(session, host) > 0


def queues_without_worker(session: Session) -> list[Queue]:
    taken = set(session.scalars(select(func.unnest(WorkerPresence.queues)).where(_IS_ALIVE)))
    return [queue for queue in QUEUES if queue not in taken]
