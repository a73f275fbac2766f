import argparse
import sys
from importlib import import_module

BENCHMARKS = {
    "throughput": "tickets a second, beside the stock recipe",
    "intake": "accepting tickets, beside the stock recipe",
    "latency": "from a webhook to its draft, on an idle installation",
    "scale": "every page, route and command at 100,000 tickets, and a backlog",
    "hosts": "workers in separate network namespaces",
    "faults": "what is lost, repeated or sent unreviewed while parts fail",
    "console": "from a decision to the next ticket on the screen",
    "backtest": "a backtest beside live tickets",
    "autonomy": "what earned autonomy automates, and how often it is wrong",
    "triage": "triage quality on public data, and its cost",
    "retrieval": "retrieval quality on public data, and its latency",
}

parser = argparse.ArgumentParser(
    "python -m bench",
    epilog="\n".join(f"{name:12}{what}" for name, what in BENCHMARKS.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("benchmark", choices=BENCHMARKS)
name = parser.parse_args(sys.argv[1:2]).benchmark
sys.argv[:2] = [f"python -m bench {name}"]
import_module(f"bench.{name}").main()
