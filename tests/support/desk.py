"""The product on real servers, with the worker's steps taken one at a time, so that a test can come between them."""

import asyncio
from contextlib import contextmanager

from fastapi.testclient import TestClient
from sqlalchemy import func, select, text, true, update

from tests.support.api import Api
from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.channels.delivery import Deliverer
from ticket_agent.channels.registry import dropping_repeats
from ticket_agent.channels.signing import load_secrets
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token, find_token, revoke_token
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.replay import BacktestCase, Fork
from ticket_agent.storage.models.runs import Run
from ticket_agent.tickets.outbox.claims import claim_deliveries
from ticket_agent.workflow.graph.context import ResourceCache
from ticket_agent.workflow.replay.backtests.runner import BacktestRunner
from ticket_agent.workflow.replay.forks.runner import ForkRunner
from ticket_agent.workflow.replay.history import read_history
from ticket_agent.workflow.runs.claims import claim_runs
from ticket_agent.workflow.runs.runner import Runner
from web.app import create_app


class Desk(Api):
    def __init__(self, http, settings, database, encoder, loop):
        with database.transaction() as session:
            if find_token(session, "tests"):
                revoke_token(session, COMMAND_LINE, "tests")
            token = create_token(session, COMMAND_LINE, "tests", "admin")
        super().__init__(http, token, load_secrets(settings, database).incoming)
        self.settings, self.database, self.encoder, self.wait = settings, database, encoder, loop.run
        self.wait(self._start())

    async def _start(self):
        self.drafter = Drafter(self.settings)
        self.resources = ResourceCache(
            self.settings, self.database, self.encoder, ChromaIndex(self.settings), self.drafter
        )
        self.runner = Runner(self.database, self.settings, self.resources)
        self.forks = ForkRunner(self.database, self.settings, self.resources)
        self.backtests = BacktestRunner(self.database, self.settings, self.resources)
        self.deliverer = Deliverer(self.database, self.settings)

    def claim(self):
        with self.database.transaction() as session:
            return [claim for queue in ("decisions", "tickets") for claim in claim_runs(session, queue, 100, 60)]

    def run(self, claims=None):
        self._together(self.runner.run, self.claim() if claims is None else claims)

    def claim_deliveries(self):
        with self.database.transaction() as session:
            return claim_deliveries(session, true(), 100, 60, dropping_repeats())[0]

    def deliver(self, deliveries=None):
        self._together(self.deliverer.deliver, self.claim_deliveries() if deliveries is None else deliveries)

    def run_dry_runs(self):
        for runner in (self.forks, self.backtests):
            self._together(runner.run, runner.claim(100))

    def pass_time(self):
        """Every delay ends, and every lease with it."""
        with self.database.transaction() as session:
            for table in (Run, OutboxItem, Fork, BacktestCase):
                session.execute(update(table).values(due_at=func.now()))

    def work(self):
        """Until no run and no delivery is left."""
        for _ in range(50):
            self.pass_time()
            self.run()
            self.deliver()
            self.run_dry_runs()
            if not self.count("runs") and not self.count("outbox WHERE state = 'pending'"):
                return
        raise AssertionError("The work does not end.")

    def ask(self, *message, **more):
        ticket = self.write(*message, **more)
        self.work()
        return ticket

    def value(self, query):
        with self.database.reading() as session:
            return session.scalar(text(query))

    def count(self, rows):
        return self.value(f"SELECT count(*) FROM {rows}")

    def sql(self, statement, **values):
        with self.database.transaction() as session:
            session.execute(text(statement), values)

    def checkpoints_of_thread(self, thread):
        with self.database.reading() as session:
            return read_history(session, thread)

    def events(self, ticket, kind):
        with self.database.reading() as session:
            mine = (
                select(AuditEvent.detail)
                .where(AuditEvent.ticket_id == ticket, AuditEvent.kind == kind)
                .order_by(AuditEvent.id)
            )
            return list(session.scalars(mine))

    def _together(self, step, items):
        async def gathered():
            await asyncio.gather(*map(step, items))

        self.wait(gathered())


@contextmanager
def open_desk(settings, database, encoder):
    app = create_app(settings)
    with asyncio.Runner() as loop, TestClient(app, follow_redirects=False) as http:
        desk = Desk(http, settings, database, encoder, loop)
        try:
            yield desk
        finally:
            loop.run(desk.drafter.close())
            loop.run(desk.deliverer.close())
            loop.run(desk.backtests.close())
            app.state.services.database.close()
