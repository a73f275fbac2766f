"""Prometheus metrics. They are read from the database, so every web process reports the whole installation."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Float, func, select
from sqlalchemy.orm import Session

from ticket_agent.base.settings import Settings
from ticket_agent.operations.dispatch.due_work import read_backlogs
from ticket_agent.operations.dispatch.presence import count_alive
from ticket_agent.operations.health.problems import find_problems
from ticket_agent.review.queue import FAILED
from ticket_agent.storage.installation import installation
from ticket_agent.storage.models.statuses import OPEN
from ticket_agent.storage.models.tickets import IN_REVIEW, IS_OPEN, Ticket
from ticket_agent.storage.service_health import read_health


@dataclass
class _Collector(Collector):
    session: Session
    settings: Settings

    def collect(self) -> Iterator[Metric]:
        session, row = self.session, installation(self.session)
        newest = session.scalar(select(func.max(Ticket.number))) or 0
        yield CounterMetricFamily("ticket_agent_tickets", "Tickets opened: the highest ticket number.", newest)
        by_status = select(Ticket.status, func.count()).where(IS_OPEN).group_by(Ticket.status)
        counts = dict.fromkeys(OPEN, 0) | dict(session.execute(by_status).all())
        yield _labelled("open_tickets", "Tickets that wait for something.", "status", counts)

        backlogs = read_backlogs(session)
        waiting = {name: backlog.waiting for name, backlog in backlogs.items()}
        yield _labelled("waiting_work", "Work that is due, and that no worker has claimed.", "lane", waiting)
        ages = {name: backlog.oldest_seconds for name, backlog in backlogs.items()}
        yield _labelled("oldest_waiting_work_seconds", "The age of the oldest such work.", "lane", ages)
        failing = {name: one.is_failing for name, one in read_health(session).items()}
        yield _labelled("channel_failing", "Whether the last use of a channel or the model failed.", "channel", failing)

        waited = func.date_part("epoch", func.now() - func.min(Ticket.waiting_since), type_=Float)
        late = func.count().filter(Ticket.due_at < func.now())
        oldest, overdue = session.execute(select(waited, late).where(IN_REVIEW)).one()
        failed = session.scalar(select(func.count()).where(FAILED))
        size = session.scalar(select(func.pg_database_size(func.current_database())))
        for name, meaning, value in (
            ("oldest_review_seconds", "How long the longest-waiting customer in review has waited.", oldest),
            ("overdue_tickets", "Tickets in review past their deadline.", overdue),
            ("failed_tickets", "Tickets whose model, run or delivery failed.", failed),
            ("workers", "Workers with a fresh heartbeat.", count_alive(session)),
            ("troubles", "Problems that raise a banner.", len(find_problems(session, self.settings))),
            ("sending_suspended", "Whether shadow mode or a restore holds all sending back.", row.shadow or row.held),
            ("last_backup_timestamp_seconds", "0 if there is none.", row.backed_up_at and row.backed_up_at.timestamp()),
            ("database_bytes", "The database's size.", size),
        ):  # fmt: skip
            yield GaugeMetricFamily(f"ticket_agent_{name}", meaning, float(value or 0))
        if self.settings.home.is_dir():
            free = shutil.disk_usage(self.settings.home).free
            yield GaugeMetricFamily("ticket_agent_disk_free_bytes", "On the disk of this process's home.", free)


def read_metrics(session: Session, settings: Settings) -> bytes:
    return generate_latest(_Collector(session, settings))


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"ticket_agent_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
