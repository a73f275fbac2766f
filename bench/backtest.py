"""How long a backtest takes with no chat model, and how live tickets fare meanwhile."""

import argparse
import asyncio
import statistics
import time

import aiohttp

from bench import catalogue, rig
from bench.load import answer_all, post_all, requests_for
from bench.report import print_result, print_table

LIVE_A_SECOND = 10
LIVE_WAITS = "SELECT extract(epoch FROM first_reply_at - created_at) FROM tickets WHERE number > {}"


async def measure(side, stand_in, count):
    texts = catalogue.tickets(count + 3000)
    candidate = {"articles": [{"id": "article-0", "text": "The kettle has a warranty of 5 years."}]}
    async with aiohttp.ClientSession(headers={"authorization": f"Bearer {side.token}"}) as http:

        async def call(method, path, **body):
            async with http.request(method, f"{side.url}/api/v1/backtests{path}", json=body or None) as answer:
                assert answer.ok, await answer.text()
                return await answer.json()

        await answer_all(http, side, stand_in, texts[:count])
        started, live = time.monotonic(), iter(texts[count:])
        path = f"/{(await call('POST', '', candidate=candidate, tickets=count))['id']}"
        report = await call("POST", f"{path}/start")
        while report["status"] == "running":
            for _ in range(LIVE_A_SECOND // 2):
                await asyncio.gather(
                    post_all(http, side, requests_for(side, [next(live)])), asyncio.sleep(1 / LIVE_A_SECOND)
                )
            report = await call("GET", path)
        return time.monotonic() - started, report["counts"]["all"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=1000)
    count = parser.parse_args().tickets
    with (
        rig.scratch_servers() as servers,
        rig.stand_in(0) as stand_in,
        rig.product(servers, stand_in, catalogue.articles(1000), model=False) as side,
    ):
        seconds, compared = asyncio.run(measure(side, stand_in, count))
        waits = [float(wait) for wait in side.column(LIVE_WAITS.format(count)) if wait is not None]
    row = compared, f"{seconds:.1f}", len(waits), f"{statistics.median(waits):.2f}", f"{max(waits):.2f}"
    print_table(("Compared", "Seconds", "Live tickets answered", "Their median s", "Their slowest s"), [row])
    print_result(seconds=round(seconds, 1))
