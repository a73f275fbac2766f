"""A backlog that built up while the workers were away: how it drains, and what it costs the database."""

import time
from contextlib import suppress

import aiohttp
import psutil
import uvloop

from bench import catalogue, rig
from bench.load import post_all, requests_for
from bench.report import print_table
from tests.support.waiting import wait_for

PARTS = 5


def post(shop, count, seed):
    async def posted():
        async with aiohttp.ClientSession() as http:
            await post_all(http, side, requests_for(side, catalogue.tickets(count, seed=seed)))

    side = rig.Side(f"{shop.up.url}/webhooks/tickets", shop.database, shop.up.url, shop.api.webhook_secret)
    uvloop.run(posted())


def drain(shop, count):
    """Each fifth's rate, the workers' memory at its end, and a reviewer's decision made during it."""
    workers = [psutil.Process(pid) for pid in shop.up.pids("worker")]
    tickets = [shop.waiting_ticket() for _ in range(PARTS)]
    before, rows = _costs(shop), []
    try:
        for worker in workers:
            worker.suspend()
        post(shop, count, seed=2)
    finally:
        for worker in workers:
            worker.resume()

    for part, ticket in enumerate(tickets, 1):
        started = time.monotonic()
        time.sleep(2)
        decided = time.monotonic()
        shop.api.decide(ticket, text="Done.").raise_for_status()
        wait_for(lambda: shop.api.status(ticket) == "answered")  # noqa: B023
        decided = time.monotonic() - decided
        while shop.value("SELECT count(*) FROM runs") > count * (PARTS - part) / PARTS:
            time.sleep(0.5)
        memory = sum(worker.memory_info().rss for worker in workers) / 1e6
        rows.append((f"{part} of {PARTS}", count / PARTS / (time.monotonic() - started), memory, decided * 1000))
    shop.wait_until_idle()
    header = "Backlog", "Tickets/s", "Workers' memory, MB", "Decision to delivery, ms"
    print_table(header, [(name, *(f"{figure:.0f}" for figure in figures)) for name, *figures in rows])
    after = _costs(shop)
    print_table(("Cost of a ticket", ""), [(name, f"{(after[name] - before[name]) / count:.2f}") for name in after])
    return min(row[1] for row in rows), max(row[3] for row in rows)


def _costs(shop):
    def cpu_ms(role):
        total = 0
        for process in map(psutil.Process, shop.up.pids(role)):
            for one in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):
                    total += sum(one.cpu_times()[:4]) * 1000
        return total

    return {f"{role}, CPU ms": cpu_ms(role) for role in ("postgres", "web", "worker", "chroma", "valkey")} | {
        "stored, kB": shop.value("SELECT pg_database_size(current_database())") / 1000,
        "write-ahead log, kB": float(shop.value("SELECT pg_current_wal_lsn() - '0/0'")) / 1000,
    }
