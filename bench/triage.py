"""Triage quality and cost on the public sets: `python -m bench.triage [--validation]`."""

import random
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.triage_wrappers import CHINESE, DEVELOPMENT, SCORING, Padding
from tests.support.public_data import PUBLIC_DATA
from ticket_agent.base.settings import Settings, find_home
from ticket_agent.base.text.encoder import Encoder, Vectors, load_encoder
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.triage.classifier import Classifier
from ticket_agent.knowledge.triage.evaluation import ScoredRow, accuracy, at_threshold, coverage, predict, train_on
from ticket_agent.knowledge.triage.examples import LabelledRow, read_labelled

DATA = PUBLIC_DATA
CHINESE_SET = Path(__file__).with_name("triage_data") / "telecom-zh.csv"
SETS = {
    "banking77": ("banking77/train.csv", "banking77/test.csv"),
    "banking77, 10 each": ("banking77/train-10.csv", "banking77/test.csv"),
    "clinc150": ("clinc150/train.csv", "clinc150/test.csv"),
    "sofmattress": ("hint3/sofmattress-train.csv", "hint3/sofmattress-test.csv"),
    "powerplay11": ("hint3/powerplay11-train.csv", "hint3/powerplay11-test.csv"),
}
COLUMNS = ("accuracy", "cover 2%", "cover 10%", "over 0.9", "wrong", "bare", "padded", "padded 0.9", "two asks 0.9")
SAMPLE = 1000

Split = tuple[list[LabelledRow], list[LabelledRow]]


class RememberingEncoder:
    """Saves time where the same texts are read again and again."""

    def __init__(self, encoder: Encoder) -> None:
        self.name, self.encode_passages = encoder.name, encoder.encode_passages
        self._encoder, self.encode_tokens = encoder, encoder.encode_tokens
        self._vectors: dict[str, Vectors] = {}

    def encode(self, texts: Sequence[str]) -> Vectors:
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        self._vectors.update(zip(new, self._encoder.encode(new), strict=True))
        return np.array([self._vectors[text] for text in texts], np.float32)


def default_encoder() -> Encoder:
    return load_encoder(Settings(home=find_home()))


def main() -> None:
    if not DATA.is_dir():
        sys.exit(f"The public sets are not in {DATA}.")
    validation = "--validation" in sys.argv
    encoder = default_encoder()
    print(f"{'':20}" + "".join(f"{column:>13}" for column in COLUMNS))
    costs = []
    for name, (train_file, test_file) in SETS.items():
        rows = read_labelled(DATA / train_file)
        splits = _validation_splits(name, rows) if validation else [(rows, read_labelled(DATA / test_file))]
        started = time.process_time()
        classifiers = [train_on(encoder, train) for train, _ in splits]
        seconds = (time.process_time() - started) / len(splits)
        padding = DEVELOPMENT if validation else SCORING
        _report(name, encoder, classifiers, splits, padding)
        if len(splits[0][0]) > 5000:
            bare = splits[0][1][:SAMPLE]
            short, long = (_milliseconds(encoder, classifiers[0], rows) for rows in (bare, _padded(bare, padding)))
            costs.append(f"{name}: training {seconds:.0f} s, {short:.2f} ms a bare ticket, {long:.2f} ms a padded one")
    splits = _folds(read_labelled(CHINESE_SET))
    _report("telecom-zh, 5 folds", encoder, [train_on(encoder, train) for train, _ in splits], splits, CHINESE)
    print("\nCPU time:", *costs, sep="\n")


def _validation_splits(name: str, rows: list[LabelledRow]) -> list[Split]:
    if name == "clinc150":
        return [(rows, read_labelled(DATA / "clinc150/valid.csv"))]
    if name == "banking77, 10 each":
        taught = {row.text for row in rows}
        others = [row for row in read_labelled(DATA / "banking77/train.csv") if row.text not in taught]
        return [(rows, random.Random(0).sample(others, 3000))]
    return _folds(rows)[: 1 if name == "banking77" else None]


def _folds(rows: list[LabelledRow]) -> list[Split]:
    """Out-of-scope rows are only ever scored, as in the public sets."""
    rows = random.Random(0).sample(rows, len(rows))
    return [
        ([row for at, row in enumerate(rows) if at % 5 != fold and row.category], rows[fold::5]) for fold in range(5)
    ]


def _report(name: str, encoder: Encoder, classifiers: list[Classifier], splits: list[Split], padding: Padding) -> None:
    found: dict[str, list[ScoredRow]] = defaultdict(list)
    for classifier, (_, test) in zip(classifiers, splits, strict=True):
        in_scope = [row for row in test if row.category]
        sample = random.Random(0).sample(in_scope, min(SAMPLE, len(in_scope)))
        doubled = [
            replace(first, text=f"{first.text}\n{second.text}")
            for first, second in zip(sample[::2], sample[1::2], strict=False)
            if first.category != second.category
        ]
        for kind, rows in {"all": test, "bare": sample, "padded": _padded(sample, padding), "two": doubled}.items():
            found[kind] += predict(encoder, classifier, rows)
    figures = [
        accuracy(found["all"]),
        *(coverage(found["all"], rate)[0] for rate in (0.02, 0.1)),
        *at_threshold(found["all"], 0.9),
        accuracy(found["bare"]),
        accuracy(found["padded"]),
        *(at_threshold(found[kind], 0.9)[0] for kind in ("padded", "two")),
    ]
    print(f"{name:20}" + "".join(f"{'-' if one is None else f'{100 * one:.1f}':>13}" for one in figures), flush=True)


def _padded(rows: Sequence[LabelledRow], padding: Padding) -> list[LabelledRow]:
    chance = random.Random(0)
    return [replace(row, text=padding.wrap(row.text, chance)) for row in rows]


def _milliseconds(encoder: Encoder, classifier: Classifier, rows: Sequence[LabelledRow]) -> float:
    started = time.process_time()
    for at in range(0, len(rows), 8):
        classifier.classify(read_questions(encoder, [RawQuestion(row.text) for row in rows[at : at + 8]]))
    return 1000 * (time.process_time() - started) / len(rows)


if __name__ == "__main__":
    main()
