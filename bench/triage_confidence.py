"""Fits the coefficients in ticket_agent/knowledge/triage/confidence.json: `python -m bench.triage_confidence`.

It makes many small and large installations from training and validation files, never from test files, and records
when their classifiers were right. About a sixth of their tickets are out of scope: held-out categories and the rows
of other sets.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench.triage import CHINESE_SET, DATA, RememberingEncoder, default_encoder
from bench.triage_wrappers import CHINESE, DEVELOPMENT
from ticket_agent.base.bundle import bundled
from ticket_agent.base.text.encoder import Encoder
from ticket_agent.base.text.question import Question, RawQuestion, read_questions
from ticket_agent.base.text.sentences import sentences_of
from ticket_agent.knowledge.triage.classifier import COEFFICIENTS, Classifier, Evidence, Features
from ticket_agent.knowledge.triage.examples import read_labelled
from ticket_agent.knowledge.triage.fitting import TrainingExample, fit

# Each set, and those whose rows are out of scope for it.
SETS = {
    "banking77": (DATA / "banking77/train.csv", ["sofmattress"]),
    "clinc150": (DATA / "clinc150/train.csv", ["powerplay11"]),
    "sofmattress": (DATA / "hint3/sofmattress-train.csv", ["powerplay11", "banking77", "clinc150"]),
    "powerplay11": (DATA / "hint3/powerplay11-train.csv", ["sofmattress", "clinc150"]),
    "shop": (bundled("kb_data") / "examples.csv", ["powerplay11", "clinc150"]),
    "telecom": (CHINESE_SET, []),
}
# A number of categories, or a share of them, and the most examples that each gets.
SHAPES = [(1, 10), (2, 3), (2, 20), (5, 10), (8, 0), (0.8, 0), (0.8, 2), (0.8, 5), (0.9, 10), (0.8, 25), (0.9, 100)]
TICKETS = 600
# Real tickets ask two things less often than these trials do.
TWO_ASKS_WEIGHT = 0.4
# Most shapes have under ten examples a category, but replies go out unreviewed where there are more.
FEW_EXAMPLES_WEIGHT = 0.2


@dataclass(frozen=True)
class Trial:
    set_name: str
    shape: tuple[float, int]
    evidence: Evidence
    # Empty: out of scope.
    category: str
    asks_two_things: bool
    weight: float


def main() -> None:
    COEFFICIENTS.write_text(json.dumps(fit_coefficients(run_trials()), indent=2) + "\n")
    print(f"Wrote {COEFFICIENTS}")


def run_trials() -> list[Trial]:
    encoder, chance = RememberingEncoder(default_encoder()), random.Random(0)
    texts: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in SETS}
    for name, (path, _) in SETS.items():
        for row in read_labelled(path):
            texts[name][row.category].append(row.text)
    trivia = [row.text for row in read_labelled(DATA / "clinc150/valid.csv") if not row.category]
    trials: list[Trial] = []
    for name, (_, others) in SETS.items():
        strangers = [text for other in others for own in texts[other].values() for text in own]
        unrelated = [*chance.sample(strangers, 100), *trivia] if others else []
        # The small sets go round several times. English sets also stand in for a language the encoder cannot read.
        rounds = [False] * 6 if name == "telecom" else [False, True] + [False] * (name not in ("banking77", "clinc150"))
        for disguised in rounds:
            for shape in SHAPES[: -1 if disguised else None]:
                trials += _installation(encoder, name, shape, texts[name], unrelated, disguised, chance)
    return trials


def fit_coefficients(trials: Sequence[Trial]) -> dict[str, dict[str, Features]]:
    fitted = {}
    for regime, foreign in (("readable", False), ("foreign", True)):
        own = [trial for trial in trials if trial.evidence.foreign == foreign]
        single = [trial for trial in own if not trial.asks_two_things]
        in_scope = [trial for trial in single if trial.category]
        sides = [
            (features, trial.asks_two_things, trial.weight * (TWO_ASKS_WEIGHT if trial.asks_two_things else 1))
            for trial in own
            if trial.category
            for features in trial.evidence.sentence_features
        ]
        fitted[regime] = {
            "in_scope": _logistic([(t.evidence.features, bool(t.category), t.weight) for t in single]),
            "right": _logistic(
                [(t.evidence.features, t.evidence.ranking[0] == t.category, t.weight) for t in in_scope]
            ),
            "separate": _logistic(sides),
        }
    return fitted


def _installation(
    encoder: Encoder,
    name: str,
    shape: tuple[float, int],
    texts: dict[str, list[str]],
    unrelated: list[str],
    disguised: bool,
    chance: random.Random,
) -> Iterator[Trial]:
    def read(tickets: Sequence[str]) -> list[Question]:
        questions = read_questions(encoder, [RawQuestion(ticket) for ticket in tickets])
        return [replace(question, language="de") if disguised else question for question in questions]

    size, most = shape
    names = sorted(filter(None, texts))
    chosen = chance.sample(names, int(size if size >= 1 else size * len(names)))
    taught, held = [], []
    for category in chosen:
        own = chance.sample(texts[category], len(texts[category]))
        cut = min(most, len(own) - len(own) // 4)
        taught += [(text, category) for text in own[:cut]]
        held += [(text, category) for text in own[cut:]]
    if not held or (disguised and not taught):
        return
    near = [text for category in names if category not in chosen for text in texts[category]]
    far = [*unrelated, *texts[""]]
    # Some teams have out-of-scope examples of their own.
    for pool in (near, far) if taught and chance.random() < 0.4 else ():
        chance.shuffle(pool)
        taught += [(pool.pop(), "") for _ in range(min(len(pool) // 2, len(taught) // 10 + 1))]
    chance.shuffle(taught)
    questions = read([text for text, _ in taught])
    examples = [TrainingExample(one, category or None) for one, (_, category) in zip(questions, taught, strict=True)]
    classifier = Classifier(fit(encoder, dict.fromkeys(chosen, ""), examples))

    held = chance.sample(held, min(len(held), TICKETS))
    count = max(len(held) // 7, 1)
    # A held-out category is often a twin of one that stayed. Real traffic strays further than that.
    strays = [*chance.choices(near, k=count // 2 + 1), *chance.choices(far, k=3 * count // 2)]
    outside = [(text, "") for text in strays]
    padding = CHINESE if name == "telecom" else DEVELOPMENT
    padded = [(padding.wrap(text, chance), category) for text, category in held[: 0 if disguised else 2 * count]]
    doubled = []
    for (first, category), (second, other) in zip(held[:count], chance.choices(held + outside, k=count), strict=True):
        if category != other and len(sentences_of(first)) == len(sentences_of(second)) == 1:
            doubled.append((_joined(first, second, 0.3, chance), category))
    # Two sentences about one category are one request.
    pairs = pairwise(sorted(held[: 3 * count], key=lambda one: one[1]))
    restated = [(_joined(one, two, 0.03, chance), own) for (one, own), (two, other) in pairs if own == other][:count]
    weight = (0.3 if disguised else 1) * (FEW_EXAMPLES_WEIGHT if most < 10 else 1) * 10 / len(held) ** 0.5
    for tickets, two in ((held + outside + padded + restated, False), (doubled, True)):
        for evidence, (_, category) in zip(classifier.examine(read([t for t, _ in tickets])), tickets, strict=True):
            yield Trial(name, shape, evidence, category, two, weight)


def _joined(first: str, second: str, chance_of_also: float, chance: random.Random) -> str:
    also = "Also, " if second.isascii() else "另外"
    return f"{first}\n{also if chance.random() < chance_of_also else ''}{second}"


def _logistic(cases: Sequence[tuple[Features, bool, float]]) -> Features:
    features, outcomes, weights = zip(*cases, strict=True)
    model = LogisticRegression(C=3, solver="newton-cholesky")
    model.fit(np.array([list(one.values()) for one in features]), outcomes, weights)
    values = np.append(model.intercept_, model.coef_).round(3).tolist()
    return dict(zip(["intercept", *features[0]], values, strict=True))


if __name__ == "__main__":
    main()
