"""On an idle installation: the time from a webhook's first byte to its draft in review, less the model's own."""

import argparse
import time

import httpx
import numpy as np

from bench import catalogue, rig
from bench.report import print_result, print_table
from tests.support.api import Api

MODEL_SECONDS = 0.2
WARM_UP = 10
# Long enough for each ticket to find everything at rest.
PAUSE = 0.1


def overhead_ms(api, side, text, customer):
    time.sleep(PAUSE)
    started = time.monotonic()
    ticket = api.write(text, customer={"id": customer})
    time.sleep(max(started + MODEL_SECONDS - time.monotonic(), 0))
    while not side.count(f"tickets WHERE id = '{ticket}' AND draft->>'kind' = 'written'"):
        assert time.monotonic() < started + 30, f"No draft for {text!r}"
        time.sleep(0.002)
    return (time.monotonic() - started - MODEL_SECONDS) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=60, help="of each kind")
    count = parser.parse_args().tickets
    kinds = {
        "A new customer": (catalogue.tickets(count, seed=1), lambda number: f"new {number}"),
        "A customer with up to five earlier tickets": (catalogue.tickets(count, seed=2), lambda number: number // 6),
        "300 words": (catalogue.tickets(count, words=300, seed=3), lambda number: f"long {number}"),
    }
    with (
        rig.scratch_servers() as servers,
        rig.stand_in(MODEL_SECONDS) as stand_in,
        rig.product(servers, stand_in, catalogue.articles(1000), auto_send=False) as side,
        httpx.Client(base_url=side.url) as http,
    ):
        api = Api(http, side.token, side.secret)
        for text in catalogue.tickets(WARM_UP, words=100):
            overhead_ms(api, side, text, "warm-up")
        times = {
            kind: np.percentile([overhead_ms(api, side, text, who(n)) for n, text in enumerate(texts)], [50, 95])
            for kind, (texts, who) in kinds.items()
        }
    print_table(
        ("Ticket", "Median, ms", "p95, ms"), [(kind, *(f"{ms:.0f}" for ms in both)) for kind, both in times.items()]
    )
    print_result(p95_ms=round(max(both[1] for both in times.values())))
