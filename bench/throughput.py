"""From the first POST to the last delivered reply, for the product and for the stock recipe, in turns."""

import argparse
import asyncio
import json
import statistics
import time
import uuid
from dataclasses import dataclass
from functools import partial

import aiohttp
import uvloop

from bench import catalogue, rig
from bench.report import print_result, print_table
from ticket_agent.channels.signing import signed_headers

CLIENTS = 16
# Both sides load their models and open their connections on these, untimed.
WARM_UP = 200
PATIENCE = 120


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


def requests_for(side, texts):
    """Bodies and headers, from different customers."""
    bodies = [
        json.dumps({"customer": {"email": f"{uuid.uuid4().hex}@example.com"}, "text": text}).encode() for text in texts
    ]
    plain = {"content-type": "application/json"}
    return [(body, signed_headers(side.secret, uuid.uuid4().hex, body) if side.secret else plain) for body in bodies]


async def post_all(http, side, requests):
    async def client():
        for body, headers in waiting:
            async with http.post(side.intake_url, data=body, headers=headers) as answer:
                assert answer.status == 202, await answer.text()

    waiting = iter(requests)
    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def approve_waiting(http, side):
    """A draft that the product will not send by itself is approved, and the time that takes counts against it."""
    headers = {"authorization": f"Bearer {side.token}"}
    async with http.get(f"{side.url}/api/v1/tickets?status=review", headers=headers) as answer:
        waiting = (await answer.json())["items"]
    for ticket in waiting:
        assert ticket["draft"], f"No draft for {ticket['messages'][0]['text']!r}: {ticket['review_reason']}"
        decision = {"revision": ticket["revision"], "action": "approve"}
        async with http.post(f"{side.url}/api/v1/tickets/{ticket['id']}/decision", json=decision, headers=headers):
            pass
    return len(waiting)


async def answer_all(http, side, stand_in, texts):
    """Returns the stand-in's counts before and after, and how many tickets were reviewed."""

    async def counts():
        async with http.get(f"{stand_in}/stats") as answer:
            return await answer.json()

    before, reviewed, started = await counts(), 0, time.time()
    await post_all(http, side, requests_for(side, texts))
    while (now := await counts())["delivered"] < before["delivered"] + len(texts):
        assert time.time() - max(started, now["last_delivery"]) < PATIENCE, "Replies have stopped coming."
        reviewed += await approve_waiting(http, side) if side.token else 0
        await asyncio.sleep(0.2)
    return before, now, reviewed


def stored_bytes(side):
    return side.column("SELECT pg_database_size(current_database())")[0]


async def measure(side, stand_in, texts):
    warm_up, texts = texts[:WARM_UP], texts[WARM_UP:]
    async with aiohttp.ClientSession() as http:
        # One by one at first: the recipe builds its services anew in every thread that arrives before they exist.
        for text in warm_up[:6]:
            await answer_all(http, side, stand_in, [text])
        await answer_all(http, side, stand_in, warm_up[6:])
        stored, cpu, started = stored_bytes(side), rig.cpu_seconds(), time.time()
        before, after, reviewed = await answer_all(http, side, stand_in, texts)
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
    options = parser.parse_args()

    articles, rows, ratios = catalogue.articles(1000), [], []
    with rig.scratch_servers() as servers, rig.stand_in(options.delay) as stand_in:
        for pair in range(options.pairs):
            texts, rates = catalogue.tickets(WARM_UP + options.tickets, words=options.words, seed=pair), []
            for name, start in (
                ("ticket-agent", partial(rig.product, model=not options.no_model)),
                ("stock recipe", rig.recipe),
            ):
                with start(servers, stand_in, articles) as side:
                    result = uvloop.run(measure(side, stand_in, texts))
                print(f"{name}: {result.rate:.1f} tickets a second", flush=True)
                rows.append((name, *result.row()))
                rates.append(result.rate)
            ratios.append(rates[0] / rates[1])
    print_table(HEADER, rows)
    print_result(ratio=round(statistics.median(ratios), 2), pairs=[round(ratio, 2) for ratio in ratios])
