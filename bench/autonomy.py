"""Earned autonomy on public streams, with a scripted reviewer that knows the labels."""

import argparse
import random
import re
import sys
import time
from copy import deepcopy
from dataclasses import dataclass, replace
from statistics import mean, median
from typing import NamedTuple

from bench.report import print_result, print_table
from bench.triage import DATA, default_encoder
from ticket_agent.assistant.autonomy.betting import THRESHOLDS
from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.certificate import Certificate
from ticket_agent.assistant.autonomy.evidence import Observation, reply_score
from ticket_agent.knowledge.triage.classifier import Classifier
from ticket_agent.knowledge.triage.evaluation import read_rows
from ticket_agent.knowledge.triage.examples import read_labelled
from ticket_agent.knowledge.triage.fitting import TrainingExample, fit, round_robin

BUDGET, FIXED_THRESHOLD, LAST = 0.05, 0.8, 3000
# In tickets: how often the certificate is renewed, and how often the classifier is.
LOOK_EVERY, RETRAIN_EVERY = 25, 100
RESHUFFLES = 200
SHIFTED_RATE, SHIFTS_A_RUN, MOST_AUDITS = 0.3, 10, 40
STEADY_RATE, STEADY_RUNS, STEADY_TICKETS = 0.025, 20, 100_000
MONEY_TOPICS = "card|credit|bank|account|transfer|pin|balance|bill|transaction|pay|apr|interest|exchange|fraud|spending"


class Draft(NamedTuple):
    score: float
    category: str
    wrong: bool


class Handled(NamedTuple):
    draft: Draft
    way: str
    threshold: float | None


class FixedThreshold:
    """In a calibration's place: a slider, with no audits and nothing to learn."""

    def certificate(self):
        return Certificate(FIXED_THRESHOLD, 0.0, False, frozenset(), 0, 0)

    def add(self, observations):
        pass


@dataclass(frozen=True)
class Run:
    handled: list[Handled]

    @property
    def drafts(self):
        return [one.draft for one in self.handled]

    @property
    def last(self):
        return Run(self.handled[-LAST:])

    def share(self, way):
        return sum(one.way == way for one in self.handled) / len(self.handled)

    @property
    def wrong(self):
        return error_rate([one.draft for one in self.handled if one.way == "send"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true", help="use only training rows, for choosing constants")
    parser.add_argument("--seed", type=int, default=0, help="another order of tickets, and other audits")
    options = parser.parse_args()
    if not DATA.is_dir():
        sys.exit(f"The public sets are not in {DATA}.")
    encoder, chance = default_encoder(), random.Random(options.seed)

    runs = {}
    for name, taught, stream in streams(options.validation):
        taught, stream = examples_of(encoder, taught), examples_of(encoder, chance.sample(stream, len(stream)))
        runs[name] = [
            learn(encoder, taught, stream, policy, chance) for policy in (Calibration(BUDGET), FixedThreshold())
        ]
    print_table(
        ["stream", "tickets", "policy", "automated", "wrong", f"last {LAST:,}: automated", "audited", "wrong"],
        [
            [name, f"{len(run.handled):,}", policy, *map(percent, stream_figures(run))]
            for name, pair in runs.items()
            for policy, run in zip(("earned", "fixed 0.8"), pair, strict=True)
        ],
    )
    banking = runs["banking77"][0]
    ceiling = max((len(found) for found in within_budget(banking.last.drafts).values()), default=0) / LAST
    print(f"\nA threshold picked in hindsight, with no audits, automates {percent(ceiling)} of those last tickets.\n")

    reshuffled = {name: reshuffle(earned.drafts, chance) for name, (earned, _) in runs.items()}
    print_table(
        [f"{RESHUFFLES} reshuffles", "automated", "budget broken", "bad threshold", "fixed 0.8: budget broken"],
        [[name, *map(percent, figures)] for name, (figures, _) in reshuffled.items()],
    )
    (_, broken, _, _), calibrations = reshuffled["banking77"]
    certified = [calibration for calibration in calibrations if calibration.certificate().threshold is not None]
    caught = report_shifts(certified, banking.drafts, chance)
    suspended = report_steady(certified[:STEADY_RUNS], banking.drafts, chance)
    report_cost(banking.drafts, chance)
    print_result(
        automated=banking.last.share("send"), wrong=banking.wrong, broken=broken, caught=caught, suspended=suspended
    )


def streams(validation):
    """Each a name, the rows to start from, and the rows that then arrive."""
    taught = read_labelled(DATA / "banking77/train-10.csv")
    known = {row.text for row in taught}
    others = [row for row in read_labelled(DATA / "banking77/train.csv") if row.text not in known]
    if validation:
        rows = [row for row in read_labelled(DATA / "clinc150/train.csv") if not re.search(MONEY_TOPICS, row.category)]
        yield "banking77", taught, others + [replace(row, category="") for row in random.Random(0).sample(rows, 820)]
        return
    clinc = [row for part in ("train", "valid", "test") for row in read_labelled(DATA / f"clinc150/{part}.csv")]
    strays = [row for row in clinc if not row.category]
    yield "banking77", taught, others + read_labelled(DATA / "banking77/test.csv") + strays
    for name in ("sofmattress", "powerplay11"):
        yield name, *(read_labelled(DATA / f"hint3/{name}-{part}.csv") for part in ("train", "test"))


def examples_of(encoder, rows):
    return [
        TrainingExample(asked, row.category or None) for asked, row in zip(read_rows(encoder, rows), rows, strict=True)
    ]


def learn(encoder, taught, stream, policy, chance):
    """Each ticket is scored before anything is learned from it, and only the reviewed ones teach."""
    known, handled = list(taught), []
    categories = dict.fromkeys(sorted({example.category for example in taught if example.category}), "")
    for tickets in batches(stream, RETRAIN_EVERY):
        turns = round_robin([example.category for example in known])
        classifier = Classifier(fit(encoder, categories, [known[place] for place in turns]))
        guesses = classifier.classify([ticket.question for ticket in tickets])
        # These sets have no articles and so no replies: the category is all that can be wrong.
        drafts = [
            Draft(reply_score(guess.confidence, 1.0, True), guess.category, guess.category != ticket.category)
            for guess, ticket in zip(guesses, tickets, strict=True)
        ]
        done = play(drafts, policy, chance).handled
        known += [
            replace(ticket, reviewed=True) for ticket, one in zip(tickets, done, strict=True) if one.way != "send"
        ]
        handled += done
    return Run(handled)


def play(drafts, policy, chance):
    handled = []
    for batch in batches(drafts, LOOK_EVERY):
        certificate = policy.certificate()
        handled += [handle(draft, certificate, policy, chance) for draft in batch]
    return Run(handled)


def handle(draft, certificate, policy, chance):
    route = certificate.route(draft.score, draft.category, chance.random())
    if route.way != "send":
        policy.add([Observation(*draft, route.threshold, route.audit_share)])
    return Handled(draft, route.way, route.threshold)


def stream_figures(run):
    last = [run.last.share("send"), run.last.share("audit"), run.last.wrong] if len(run.handled) > LAST else [None] * 3
    return [run.share("send"), run.wrong, *last]


def reshuffle(drafts, chance):
    """A threshold is bad if more than the budget of all recorded drafts at or above it are wrong."""
    good = {None, *within_budget(drafts)}
    calibrations, outcomes = [Calibration(BUDGET) for _ in range(RESHUFFLES)], []
    for calibration in calibrations:
        order = chance.sample(drafts, len(drafts))
        run, fixed = play(order, calibration, chance), play(order, FixedThreshold(), chance)
        bad = any(one.threshold not in good for one in run.handled)
        outcomes.append((run.share("send"), run.wrong > BUDGET, bad, fixed.wrong > BUDGET))
    return [mean(column) for column in zip(*outcomes, strict=True)], calibrations


def report_shifts(calibrations, drafts, chance):
    shifts = [shift(copy(calibration), drafts, chance) for calibration in calibrations for _ in range(SHIFTS_A_RUN)]
    audits = [sum(one.way == "audit" for one in handled) for handled in shifts]
    escaped = [sum(one.way == "send" and one.draft.wrong for one in handled) for handled in shifts]
    caught = mean(count <= MOST_AUDITS for count in audits)
    fixed = play(spoiled(drafts, SHIFTED_RATE, chance), FixedThreshold(), chance)
    print(
        f"\n{len(shifts):,} shifts to {SHIFTED_RATE:.0%} wrong: suspended within {MOST_AUDITS} audits in",
        f"{percent(caught)}; at the median, after {median(audits):.0f} audits and {median(escaped):.0f} wrong replies.",
        f"\n  Fixed 0.8 never stops: it automates {percent(fixed.share('send'))}, with {percent(fixed.wrong)} wrong.",
    )
    return caught


def shift(calibration, drafts, chance):
    """The tickets from the shift until everything is suspended, or until it is clear that it will not be."""
    handled, certificate = [], calibration.certificate()
    while certificate.threshold is not None and len(handled) < len(drafts):
        [draft] = spoiled([chance.choice(drafts)], SHIFTED_RATE, chance)
        # Nothing below the threshold gives the shift away.
        if draft.score < certificate.threshold:
            draft = draft._replace(wrong=False)
        handled.append(handle(draft, certificate, calibration, chance))
        if handled[-1].way != "send":
            certificate = calibration.certificate()
    return handled


def report_steady(calibrations, drafts, chance):
    """A ticket counts as suspended if everything is, or its category."""
    shares = []
    for calibration in calibrations:
        steady = spoiled(chance.choices(drafts, k=STEADY_TICKETS), STEADY_RATE, chance)
        shares.append(mean(one.threshold is None for one in play(steady, copy(calibration), chance).handled))
    fixed = play(steady, FixedThreshold(), chance)
    print(
        f"{len(shares)} runs of {STEADY_TICKETS:,} tickets at a steady {STEADY_RATE:.1%} wrong: suspended for",
        f"{percent(mean(shares))} of the time, and {percent(max(shares))} in the worst run.",
        f"\n  Fixed 0.8 never stops: it automates {percent(fixed.share('send'))}, with {percent(fixed.wrong)} wrong.",
    )
    return mean(shares)


def report_cost(drafts, chance):
    observations = [Observation(*draft) for draft in chance.choices(drafts, k=100_000)]
    calibration, started = Calibration(BUDGET), time.process_time()
    calibration.add(observations)
    print(f"CPU time: {time.process_time() - started:.1f} s to read {len(observations):,} decisions.")


def within_budget(drafts):
    """By threshold, the drafts at or above it."""
    reached = {rung: [draft for draft in drafts if draft.score >= rung] for rung in THRESHOLDS}
    return {rung: found for rung, found in reached.items() if error_rate(found) <= BUDGET}


def error_rate(drafts):
    return sum(draft.wrong for draft in drafts) / max(len(drafts), 1)


def spoiled(drafts, rate, chance):
    return [Draft(draft.score, draft.category, chance.random() < rate) for draft in drafts]


def copy(calibration):
    # Observations never change, so the copies can share them.
    return deepcopy(calibration, {id(decided): list(decided) for decided in calibration.pool.decided.values()})


def batches(items, size):
    return (items[at : at + size] for at in range(0, len(items), size))


def percent(share):
    return "-" if share is None else f"{share:.1%}"


if __name__ == "__main__":
    main()
