"""Accepting tickets with no worker running, for the product and for the stock recipe, in turns."""

import argparse
import statistics
import time

import aiohttp
import uvloop

from bench import catalogue, rig
from bench.load import WARM_UP, post_all, requests_for
from bench.report import print_result, print_table


async def measure(side, texts):
    # Before the clock starts: signing is the sender's work.
    requests = requests_for(side, texts)
    async with aiohttp.ClientSession() as http:
        # One first: the recipe builds its pool anew in every thread that arrives before it exists.
        await post_all(http, side, requests[:1])
        await post_all(http, side, requests[1:WARM_UP])
        started = time.monotonic()
        await post_all(http, side, requests[WARM_UP:])
        seconds = time.monotonic() - started
    assert side.count("tickets") == len(texts)
    return (len(texts) - WARM_UP) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=5000)
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()

    pairs = []
    with rig.scratch_servers() as servers, rig.stand_in(1) as stand_in:
        for pair in range(options.pairs):
            texts, rates = catalogue.tickets(WARM_UP + options.tickets, seed=pair), []
            for start in (rig.product, rig.recipe):
                with start(servers, stand_in, catalogue.articles(25), workers=False) as side:
                    rates.append(uvloop.run(measure(side, texts)))
            pairs.append(rates)
    print_table(
        ("ticket-agent, a second", "Stock recipe", "Ratio"),
        [(f"{a:.0f}", f"{b:.0f}", f"{a / b:.2f}") for a, b in pairs],
    )
    print_result(ratio=round(statistics.median(ours / theirs for ours, theirs in pairs), 2))
