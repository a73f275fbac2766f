"""From the key that approves a draft until the next ticket is on the screen, in a real Chromium."""

import argparse
import asyncio
import shutil
import statistics
import time

import aiohttp
from playwright.sync_api import sync_playwright

from bench import catalogue, rig
from bench.load import post_all, requests_for
from bench.report import print_result, print_table
from tests.support.console import hire
from tests.support.waiting import wait_for

# Resolves after the frame in which another ticket is shown.
TIME_NEXT_KEY = """() => { window.timing = new Promise((done) => {
    const before = document.querySelector("#ticket").dataset.id;
    addEventListener("keydown", ({ timeStamp }) => {
        const look = () => document.querySelector("#ticket").dataset.id === before
            ? requestAnimationFrame(look) : setTimeout(() => done(performance.now() - timeStamp));
        look();
    }, { once: true, capture: true });
}) }"""


async def fill_queue(side, count):
    async with aiohttp.ClientSession() as http:
        await post_all(http, side, requests_for(side, catalogue.tickets(count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queue", type=int, default=1000, help="tickets in review")
    parser.add_argument("--decisions", type=int, default=60)
    options = parser.parse_args()

    with (
        rig.scratch_servers() as servers,
        rig.stand_in(0) as stand_in,
        rig.product(servers, stand_in, catalogue.articles(1000), model=False, auto_send=False) as side,
    ):
        asyncio.run(fill_queue(side, options.queue))
        wait_for(lambda: not side.count("runs"), 600)
        waits = review(side, options.decisions)
    median, slow = statistics.median(waits), statistics.quantiles(waits, n=20)[-1]
    print_table(
        ("In review", "Decisions", "Median ms", "p95 ms"), [(options.queue, len(waits), f"{median:.0f}", f"{slow:.0f}")]
    )
    print_result(p95_ms=round(slow))


def review(side, count):
    staff, waits = hire(side.database, "Bench"), []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
        context.add_cookies(
            [{"name": f"ticket_agent_{side.url.rpartition(':')[2]}", "value": staff.secret, "url": side.url}]
        )
        page = context.new_page()
        page.goto(f"{side.url}/review")
        for _ in range(count):
            time.sleep(0.5)  # the console ignores a decision that follows another more quickly
            page.evaluate(TIME_NEXT_KEY)
            page.keyboard.press("a")
            waits.append(page.evaluate("() => window.timing"))
    return waits
