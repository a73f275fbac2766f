"""Every page, route and command on a large installation, and a backlog."""

import argparse
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import catalogue, rig
from bench.report import print_result, print_table
from bench.scale import acts, backlog, commands, routes, shop
from bench.scale.stopwatch import Stopwatch
from tests.support.console import hire
from tests.support.installation import running_installation
from tests.support.orders import OrderService
from tests.support.waiting import wait_for
from ticket_agent.base.settings import PREFIX, Settings

# Search and insights may take 300 ms, and everything else 100.
ROOMIER = re.compile(r"search|/insights")


def open_shop(stack, folder, articles):
    stand_in, orders = stack.enter_context(rig.stand_in(1)), stack.enter_context(OrderService())
    (home := folder / "home").mkdir()
    orders.declare(Settings(home=home))
    (home / "tools.toml").chmod(0o600)
    chosen = {"MODEL": "stand-in", "MODEL_BASE_URL": f"{stand_in}/v1", "REPLY_URL": f"{stand_in}/sink"}
    chosen |= {"CHATWOOT_URL": f"{stand_in}/sink", "CHATWOOT_TOKEN": "token"}
    chosen |= dict.fromkeys(["CHATWOOT_SECRET", "MAILGUN_SIGNING_KEY"], routes.PROVIDER_SECRET)
    up = stack.enter_context(running_installation(home, {PREFIX + name: value for name, value in chosen.items()}))
    secret, token = rig.stock_the_shop(up.settings, catalogue.articles(1000), auto_send=True)
    opened = shop.connect(up, secret, token, folder)
    shop.make_originals(opened)
    opened.api.start_backtest()
    wait_for(lambda: not opened.value("SELECT count(*) FROM backtest_cases WHERE status = 'running'"), 300)
    shop.add_articles(opened, articles)
    return opened, orders


def time_routes(opened, orders, staff, rounds):
    watch = Stopwatch(opened.api.http)
    for number in range(rounds + 1):
        # The forms set off much work, and take twice as long as all the rest.
        for kind in (routes.Round, acts.Acts) if number % 2 == 0 else (routes.Round,):
            kind(opened, watch, staff, orders, number).go()
    return watch.p95()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--articles", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=20, help="times each request at each size; forms half as often")
    parser.add_argument("--backlog", type=int, default=20_000)
    options = parser.parse_args()

    timed, ran = [], []
    with ExitStack() as stack:
        opened, orders = open_shop(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.articles)
        staff = hire(opened.database, "Rita", "admin")
        for size in options.sizes:
            print(f"Timing at {size:,} tickets", flush=True)
            shop.grow(opened, size)
            timed.append(time_routes(opened, orders, staff, options.rounds))
            ran.append(commands.time_commands(opened, opened.waiting_ticket()))
        sizes = [f"{size:,}" for size in options.sizes]
        apart = [(f"{name}: {why}", *(f"{one.pop(name):.0f}" for one in timed)) for name, why in acts.APART.items()]
        slowest_last = sorted(timed[-1], key=timed[-1].get)
        print_table(("p95, ms", *sizes), [(name, *(f"{one[name]:.0f}" for one in timed)) for name in slowest_last])
        print_table(("With no limit, p95, ms", *sizes), apart)
        print_table(("Command, s", *sizes), [(name, *(f"{one[name]:.2f}" for one in ran)) for name in ran[-1]])
        rate, decision = backlog.drain(opened, options.backlog)

    def worst(roomier):
        return round(max(ms for one in timed for name, ms in one.items() if bool(ROOMIER.search(name)) == roomier))

    print_result(
        worst_p95_ms=worst(False),
        worst_search_p95_ms=worst(True),
        help_s=round(max(one["--help"] for one in ran), 2),
        slowest_drain=round(rate),
        slowest_decision_ms=round(decision),
    )
