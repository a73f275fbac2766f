"""Retrieval quality on the validation sets and on covid-faq, and its latency with a real Chroma."""

import argparse
import random
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import catalogue
from bench.report import print_result, print_table
from bench.rig import scratch_servers
from tests.support.public_data import PUBLIC_DATA
from ticket_agent.base.bundle import bundled
from ticket_agent.base.settings import load_settings
from ticket_agent.base.tables import read_table
from ticket_agent.base.text.encoder import load_encoder
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing.sources import read_articles
from ticket_agent.knowledge.saving import save_articles
from ticket_agent.knowledge.search.evaluation import LabelledQuery, measures, read_queries, score_queries
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.retrieval import Query, search
from ticket_agent.knowledge.search.snapshot import Snapshot, load_snapshot, snapshot_of
from ticket_agent.storage.database import Database

OWN = Path(__file__).with_name("retrieval_data")
PUBLIC = PUBLIC_DATA
HEADER = ["set", "articles", "questions", "first", "top 3", "matched", "wrong", "no doubt", "wrong", "turned down"]
CHINESE_SMALL_TALK = [
    "我是你们的老用户了，用了差不多五年。",
    "最近工作比较忙，一直没有时间处理这件事。",
    "之前也打过一次电话，但是没有人接。",
    "家里人也都在用你们的服务，平时觉得还不错。",
    "我年纪大了，不太会用这些东西，都是孩子帮我弄的。",
    "这个问题已经困扰我好几天了，希望能尽快解决。",
    "我在网上找了半天也没有找到说明。",
    "现在人在外地，不方便过去。",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="validation|test|latency", help="all three by default")
    parser.add_argument("--articles", type=int, default=10_000, help="for latency")
    options = parser.parse_args()
    parts = options.parts or ["validation", "test", "latency"]
    encoder = load_encoder(load_settings())
    result = {}
    if not PUBLIC.is_dir():
        print(f"{PUBLIC} is absent, so the sets that need public data are skipped.")
    if "validation" in parts:
        print_table(HEADER, validation(encoder))
    if "test" in parts and PUBLIC.is_dir():
        snapshot = snapshot_of(encoder, read_articles(PUBLIC / "covid-faq/articles.csv").articles)
        outcomes = score_queries(snapshot, read_queries(PUBLIC / "covid-faq/queries.csv"))
        print_table(HEADER, [row("covid-faq (test)", len(snapshot.entries), outcomes)])
        result["covid_faq"] = round(sum(outcome.right for outcome in outcomes) / len(outcomes), 4)
    if "latency" in parts:
        result |= latency(encoder, options.articles)
    print_result(**result)


def validation(encoder):
    sources = {"shop": bundled("kb_data") / "articles"}
    sources |= {name: OWN / f"{name}-articles.csv" for name in ("chinese", "german", "russian")}
    sources |= {"covid": PUBLIC / "covid-faq/articles.csv"} if PUBLIC.is_dir() else {}
    for name, path in sources.items():
        snapshot, cases = (
            snapshot_of(encoder, read_articles(path).articles),
            read_queries(OWN / f"{name}-questions.csv"),
        )
        size = len(snapshot.entries)
        yield row(name, size, score_queries(snapshot, cases))
        if name in ("shop", "chinese"):
            yield row(f"{name}, long tickets", size, score_queries(snapshot, padded(cases)))
            yield row(f"{name}, small bases", 5, on_small_bases(snapshot, cases))
            yield row(f"{name}, gibberish", size, score_queries(snapshot, gibberish()))
        if name in ("shop", "covid") and PUBLIC.is_dir():
            off_topic = [LabelledQuery(RawQuestion(text), "") for text in by_category("clinc150/valid.csv")[""]]
            yield row(f"{name}, off topic", size, score_queries(snapshot, off_topic))
    for path in ("banking77/train.csv", "hint3/sofmattress-train.csv") if PUBLIC.is_dir() else ():
        # A category's first example is the article's title, its name the text, and five more examples the questions.
        found = {name: texts for name, texts in by_category(path).items() if name}
        articles = [Article(name, texts[0], name.replace("_", " ").lower()) for name, texts in found.items()]
        cases = [LabelledQuery(RawQuestion(text), name) for name, texts in found.items() for text in texts[1:6]]
        yield row(path, len(articles), score_queries(snapshot_of(encoder, articles), cases))


def row(name, articles, outcomes):
    shares = [f"{100 * count / total:.1f}" if total else "" for count, total in measures(outcomes).values()]
    return [name, articles, len(outcomes), *shares]


def by_category(path):
    found, rows = {}, read_table(PUBLIC / path, ["text", "category"])
    for one in random.Random(0).sample(rows, len(rows)):
        found.setdefault(one.values["category"], []).append(one.values["text"])
    return found


def padded(cases):
    chance = random.Random(0)
    for_text = {True: catalogue.SMALL_TALK, False: CHINESE_SMALL_TALK}
    longer = []
    for case in cases:
        first, second, last = chance.sample(for_text[case.asked.text.isascii()], 3)
        longer.append(replace(case, asked=RawQuestion(f"{first} {second}\n\n{case.asked.text}\n\n{last}")))
    return longer


def on_small_bases(snapshot, cases):
    """Five articles at a time. Most questions are then on the subject and yet have no answer."""
    entries, outcomes = random.Random(0).sample(snapshot.entries, 40), []
    for at in range(0, len(entries), 5):
        small = Snapshot(snapshot.encoder, entries[at : at + 5])
        answered = [case for case in cases if case.article in small.place_of]
        others = random.Random(at).sample([case for case in cases if case not in answered], len(answered))
        outcomes += score_queries(small, answered + [replace(case, article="") for case in others])
    return outcomes


def gibberish():
    chance = random.Random(0)
    alphabets = ["abcdefghijklmnopqrstuvwxyz    ", [chr(code) for code in range(0x4E00, 0x9FA6)]]
    return [
        LabelledQuery(RawQuestion("".join(chance.choices(alphabets[n % 2], k=chance.randint(5, 30)))), "")
        for n in range(100)
    ]


def latency(encoder, count):
    articles = catalogue.articles(count)
    queries = [Query(question) for question in read_questions(encoder, [*map(RawQuestion, catalogue.tickets(1000))])]
    with (
        scratch_servers() as servers,
        tempfile.TemporaryDirectory() as home,
        servers.fresh_settings(Path(home)) as settings,
        closing(Database(settings)) as database,
    ):
        index = ChromaIndex(settings)
        _, importing = timed(save_articles, database, encoder, index, articles)
        snapshot, loading = timed(load_snapshot, database, encoder)
        _, editing = timed(save_articles, database, encoder, index, [replace(articles[0], text="It has none.")])
        snapshot, reloading = timed(load_snapshot, database, encoder, snapshot)
        search(snapshot, queries[:1], index)
        singly = [timed(search, snapshot, [query], index) for query in queries]
        started = time.process_time()
        for at in range(0, len(queries), 8):
            search(snapshot, queries[at : at + 8], index)
        cpu = (time.process_time() - started) / len(queries)
    exact = search(snapshot, queries, None)
    same = [first(found) == first(scanned) for ([found], _), scanned in zip(singly, exact, strict=True)]
    p50, p95 = np.percentile([1000 * seconds for _, seconds in singly], [50, 95]).round(1).tolist()
    rows = [
        ("import", f"{importing:.0f} s"),
        ("first snapshot", f"{loading:.2f} s"),
        ("saving one edit", f"{editing:.2f} s"),
        ("snapshot after it", f"{reloading:.2f} s"),
        ("one search, p50 and p95", f"{p50} ms, {p95} ms"),
        ("worker's CPU a search, in batches of 8", f"{1000 * cpu:.2f} ms"),
        ("same first hit and doubt as an exact scan", f"{np.mean(same):.1%}"),
    ]
    print_table([f"{count:,} articles", ""], rows)
    return {"p95_ms": p95}


def first(retrieval):
    return [hit.article for hit in retrieval.hits[:1]], retrieval.doubt


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
