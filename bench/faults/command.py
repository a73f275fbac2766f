"""Tickets, follow-ups, repeated webhooks and racing reviewers under seeded faults, judged from outside."""

import argparse
import math
import statistics
import sys
from collections import Counter, defaultdict

from bench.faults.client import NO_CONNECTION
from bench.faults.judge import answered_at
from bench.faults.trial import Plan, run_trial
from bench.faults.weakening import REMOVABLE
from bench.report import print_result, print_table

RECOVERY_TARGET = 30
VIOLATIONS = ("lost", "duplicated", "unreviewed")
EXAMPLES = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=Plan.tickets)
    parser.add_argument("--faults", type=int, default=Plan.faults)
    parser.add_argument("--seconds-a-fault", type=float, default=Plan.seconds_a_fault, help="their mean spacing")
    parser.add_argument("--seed", type=int, default=Plan.seed, help="fixes the tickets and the order of the faults")
    parser.add_argument("--without", choices=REMOVABLE, help="run a copy of the source that lacks this guard")
    parser.add_argument("--patience", type=float, default=Plan.patience, help="seconds to wait after the last fault")
    sys.exit(0 if report(run_trial(Plan(**vars(parser.parse_args())))) else 1)


def report(outcome):
    """Returns whether every target was met."""
    for kind in VIOLATIONS:
        for violation in [one for one in outcome.violations if one.kind == kind][:EXAMPLES]:
            print(f"{kind}: {violation.customer}: {violation.what}")
    print_table(("Seen from outside", "Times"), happenings(outcome.ledger).items())
    print()
    by_kind = defaultdict(list)
    for kind, seconds in sorted(outcome.recoveries):
        by_kind[kind].append(seconds)
    print_table(
        ("Fault", "Times", "Median recovery s", "Slowest recovery s"),
        [(kind, len(all_), f"{statistics.median(all_):.1f}", f"{max(all_):.1f}") for kind, all_ in by_kind.items()],
    )
    found = Counter(violation.kind for violation in outcome.violations)
    slowest = max((seconds for _, seconds in outcome.recoveries), default=0)
    waits = sorted(_waits(outcome.ledger)) or [0]
    print_result(
        **{kind: found[kind] for kind in VIOLATIONS},
        faults=len(outcome.recoveries),
        slowest_recovery_s=_rounded(slowest),
        median_answer_s=_rounded(waits[len(waits) // 2]),
        p99_answer_s=_rounded(waits[len(waits) * 99 // 100]),
        slowest_answer_s=_rounded(waits[-1]),
        finished=outcome.finished,
    )
    return outcome.finished and not found and not outcome.ledger.answers[500] and slowest <= RECOVERY_TARGET


def happenings(ledger):
    """Shows how much there was to get wrong."""
    conversations, messages = ledger.conversations.values(), ledger.messages.values()
    outcomes = Counter(one.outcome for conversation in conversations for one in conversation.decisions)
    arrivals = [one for conversation in conversations for one in conversation.arrivals]
    replies = len({one.reply_id for one in arrivals})
    return {
        "Tickets, with probes": sum(len(conversation.tickets) for conversation in conversations),
        "Follow-ups": sum(message.turn > 1 and bool(message.receipts) for message in messages),
        "Repeated webhooks": sum(len(message.receipts[1:]) for message in messages),
        "Decisions won": outcomes["won"],
        "Decisions refused": outcomes["refused"],
        "Decisions with a lost answer": outcomes["unknown"],
        "Replies": replies,
        "Replies sent again under their id": len(arrivals) - replies,
        "Requests without an answer": ledger.answers[None] + ledger.answers[NO_CONNECTION],
        "Requests answered 503": ledger.answers[503],
        "Requests answered 500": ledger.answers[500],
    }


def _waits(ledger):
    for conversation in ledger.conversations.values():
        yield from (answered_at(conversation, one) - one.accepted_at for one in conversation.messages if one.receipts)


def _rounded(seconds):
    """JSON has no infinity."""
    return round(seconds, 1) if seconds < math.inf else None
