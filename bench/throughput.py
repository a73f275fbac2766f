"""From the first POST to the last delivered reply, for the product and for the stock recipe, in turns."""

import argparse
import statistics
import time
from dataclasses import dataclass
from functools import partial

import aiohttp
import uvloop

from bench import catalogue, rig
from bench.load import WARM_UP, answer_all
from bench.report import print_result, print_table


@dataclass
class Result:
    rate: float
    cpu_ms: float
    model_calls: float
    stored_kb: float
    memory_mb: float
    reviewed: int

    def row(self):
        return (
            f"{self.rate:.1f}",
            f"{self.cpu_ms:.1f}",
            f"{self.model_calls:.2f}",
            f"{self.stored_kb:.1f}",
            f"{self.memory_mb:.0f}",
            self.reviewed,
        )


HEADER = ("System", "Tickets/s", "CPU ms/ticket", "Model calls/ticket", "Stored kB/ticket", "Memory MB", "Reviewed")


def stored_bytes(side):
    return side.column("SELECT pg_database_size(current_database())")[0]


async def measure(side, stand_in, texts, **senders):
    warm_up, texts = texts[:WARM_UP], texts[WARM_UP:]
    async with aiohttp.ClientSession() as http:
        # One by one at first: the recipe builds its services anew in every thread that arrives before they exist.
        for text in warm_up[:6]:
            await answer_all(http, side, stand_in, [text])
        await answer_all(http, side, stand_in, warm_up[6:])
        stored, cpu, started = stored_bytes(side), rig.cpu_seconds(), time.time()
        before, after, reviewed = await answer_all(http, side, stand_in, texts, **senders)
    return Result(
        rate=len(texts) / (after["last_delivery"] - started),
        cpu_ms=(rig.cpu_seconds() - cpu) * 1000 / len(texts),
        model_calls=(after["model_calls"] - before["model_calls"]) / len(texts),
        stored_kb=(stored_bytes(side) - stored) / 1000 / len(texts),
        memory_mb=rig.memory_bytes() / 1e6,
        reviewed=reviewed,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=2000)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--delay", type=float, default=1, help="seconds that the stand-in model takes")
    parser.add_argument("--words", type=int, default=0, help="pad each ticket to about this length")
    parser.add_argument("--no-model", action="store_true", help="the product quotes articles; the recipe cannot")
    parser.add_argument("--conversations", action="store_true", help="so that each reply waits for a follow-up")
    parser.add_argument("--a-customer", type=int, default=1, help="tickets from each, so that memory has work to do")
    options = parser.parse_args()
    senders = {"conversations": options.conversations, "a_customer": options.a_customer}

    articles, rows, ratios = catalogue.articles(1000), [], []
    with rig.scratch_servers() as servers, rig.stand_in(options.delay) as stand_in:
        for pair in range(options.pairs):
            texts, rates = catalogue.tickets(WARM_UP + options.tickets, words=options.words, seed=pair), []
            for name, start in (
                ("ticket-agent", partial(rig.product, model=not options.no_model)),
                ("stock recipe", rig.recipe),
            ):
                with start(servers, stand_in, articles) as side:
                    result = uvloop.run(measure(side, stand_in, texts, **senders))
                print(f"{name}: {result.rate:.1f} tickets a second", flush=True)
                rows.append((name, *result.row()))
                rates.append(result.rate)
            ratios.append(rates[0] / rates[1])
    print_table(HEADER, rows)
    print_result(ratio=round(statistics.median(ratios), 2), pairs=[round(ratio, 2) for ratio in ratios])
