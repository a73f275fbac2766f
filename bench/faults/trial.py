"""One run: `ticket-agent up` with its private servers, the traffic, the faults, and the wait for the work to end."""

import asyncio
import math
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import uvloop

from bench import catalogue, rig
from bench.faults import weakening
from bench.faults.client import Client
from bench.faults.customers import AUTOMATIC_TOPICS, Customers
from bench.faults.judge import Violation, journeys, judge, recovery_seconds
from bench.faults.ledger import Ledger
from bench.faults.reviewers import Reviewers
from bench.faults.saboteur import Saboteur
from bench.faults.stand_ins import StandIns
from tests.guards import weakened_copy
from tests.support.installation import running_installation
from ticket_agent.assistant.policy import set_policy
from ticket_agent.base.settings import PREFIX
from ticket_agent.operations.stack.network import LOOPBACK, free_port
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.database import Database

PROBE_SECONDS = 0.5
REQUEST_SECONDS = 30


@dataclass(frozen=True)
class Plan:
    tickets: int = 5000
    faults: int = 100
    seed: int = 0
    # The name of a guard to remove.
    without: str | None = None
    seconds_a_fault: float = 2.4
    # How long the model or the receiver stays in trouble, and how long each request then hangs: past every timeout.
    outage_seconds: float = 3
    hang_seconds: float = 3600
    # What is unfinished this long after the last fault was due counts as lost.
    patience: float = 150
    settings: dict = field(default_factory=dict)


@dataclass
class Outcome:
    ledger: Ledger
    violations: list[Violation]
    # Pairs of a fault's kind and the seconds until work moved again.
    recoveries: list[tuple[str, float]]
    # Every fault struck, every message was accepted, and every ticket came to rest.
    finished: bool


def run_trial(plan):
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="faults-") as folder, _product(plan, Path(folder), port) as product:
        return uvloop.run(_exercise(plan, port, *product))


@contextmanager
def _product(plan, folder, port):
    stand_ins = f"http://{LOOPBACK}:{port}"
    chosen = {"model": "stand-in", "model_base_url": f"{stand_ins}/v1", "reply_url": f"{stand_ins}/replies"}
    variables = {PREFIX + name.upper(): str(value) for name, value in (chosen | plan.settings).items()}
    if plan.without:
        variables["PYTHONPATH"] = str(weakened_copy(folder, weakening.REMOVABLE[plan.without]))
    with running_installation(folder / "home", variables) as installation:
        secret, token = rig.stock_the_shop(installation.settings, _articles(), auto_send=False)
        with closing(Database(installation.settings)) as database, database.transaction() as session:
            for topic in AUTOMATIC_TOPICS:
                set_policy(session, COMMAND_LINE, topic, "auto", 0)
        yield installation, secret, token


def _articles():
    """Only those on the products that customers ask about, since embedding the rest would take most of a short run."""
    questions = " ".join(question for question, _ in catalogue.examples())
    asked_about = [product for product in catalogue.PRODUCTS if product in questions]
    return [article for article in catalogue.articles(1000) if any(name in article.title for name in asked_about)]


async def _exercise(plan, port, installation, secret, token):
    ledger = Ledger()
    stand_ins = StandIns(ledger, plan.hang_seconds)
    saboteur = Saboteur(installation, stand_ins, plan.outage_seconds, plan.seed)
    http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(REQUEST_SECONDS))
    async with stand_ins.serving(port), http:
        client = Client(http, installation.url, token, ledger)
        async with asyncio.TaskGroup() as background:
            reviewing = background.create_task(Reviewers(client, ledger, plan.seed).work())
            finished = await _see_through(plan, ledger, client, Customers(client, ledger, secret, plan.seed), saboteur)
            reviewing.cancel()
        for ticket in await asyncio.wait_for(client.tickets(), plan.patience):
            ledger.conversations[ticket["customer"]["email"]].tickets.append(ticket)
    conversations = ledger.conversations.values()
    ways = list(journeys(conversations))
    return Outcome(
        ledger,
        [violation for conversation in conversations for violation in judge(conversation, AUTOMATIC_TOPICS)],
        [(fault.kind, recovery_seconds(fault.struck_at, ways)) for fault in saboteur.struck],
        finished,
    )


async def _see_through(plan, ledger, client, customers, saboteur):
    """Returns whether everything ended in time."""
    seconds = plan.faults * plan.seconds_a_fault
    # Until the classifier is trained, every ticket goes to review.
    await asyncio.wait_for(_probe_until_work_moves(customers, ledger), plan.patience)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds + plan.patience), asyncio.TaskGroup() as tasks:
            writing = tasks.create_task(customers.write(plan.tickets, seconds))
            striking = tasks.create_task(saboteur.strike(plan.faults, seconds))
            await asyncio.sleep(seconds)
            # A fault that comes late needs work to spoil, and work by which to time its recovery.
            while not striking.done():
                await customers.probe()
                await asyncio.sleep(PROBE_SECONDS)
            await _probe_until_work_moves(customers, ledger)
            await writing
            await _wait_for_rest(client)
        return True
    return False


async def _probe_until_work_moves(customers, ledger):
    started = time.monotonic()
    while recovery_seconds(started, journeys(ledger.conversations.values())) == math.inf:
        await customers.probe()
        await asyncio.sleep(PROBE_SECONDS)


async def _wait_for_rest(client):
    """A ticket can slip between the short lists, so the whole one has the last word."""
    busy = ("queued", "review", "sending")
    while True:
        if not any([await client.tickets(status) for status in busy]) and not any(
            ticket["status"] in busy for ticket in await client.tickets()
        ):
            return
        await asyncio.sleep(PROBE_SECONDS)
