"""Scoring retrieval on questions whose articles are known, through the code that live tickets use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ticket_agent.base.tables import as_id, read_table
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.search.retrieval import Query, rank_candidates, select_hits
from ticket_agent.knowledge.search.snapshot import Snapshot

BATCH = 32
ALIASES = {"text": ("question", "query", "message", "问题"), "article": ("article id", "expected", "文章")}


@dataclass(frozen=True)
class LabelledQuery:
    asked: RawQuestion
    # Empty if no article answers it.
    article: str
    category: str | None = None


@dataclass(frozen=True)
class ScoredQuery:
    case: LabelledQuery
    # The first three published articles, however badly they fit.
    guesses: list[str]
    fit: float
    # Whether a ticket would get a draft from the first, and whether retrieval would let it go out unreviewed.
    matched: bool
    sure: bool

    @property
    def guess(self) -> str:
        return self.guesses[0] if self.guesses else ""

    @property
    def right(self) -> bool:
        return bool(self.case.article) and self.guess == self.case.article


def read_queries(path: Path, mapping: Mapping[str, str] | None = None) -> list[LabelledQuery]:
    rows = read_table(path, ("text", "article"), ("subject", "earlier", "category"), mapping, ALIASES)
    return [
        LabelledQuery(
            RawQuestion(cell["text"], cell["subject"], cell["earlier"]),
            as_id(cell["article"]),
            cell["category"] or None,
        )
        for cell in (row.values for row in rows)
    ]


def score_queries(snapshot: Snapshot, cases: Sequence[LabelledQuery]) -> list[ScoredQuery]:
    outcomes = []
    for at in range(0, len(cases), BATCH):
        batch = cases[at : at + BATCH]
        questions = read_questions(snapshot.encoder, [case.asked for case in batch])
        queries = [Query(question, case.category) for question, case in zip(questions, batch, strict=True)]
        rankings, _ = rank_candidates(snapshot, queries, None)
        for case, query, ranked in zip(batch, queries, rankings, strict=True):
            found = select_hits(snapshot, ranked, query)
            best = [one for one in ranked if one.entry.article.status == "published"][:3]
            guesses, fit = [one.entry.article.id for one in best], best[0].fit if best else 0.0
            outcomes.append(ScoredQuery(case, guesses, fit, bool(found.hits), bool(found.hits) and not found.doubt))
    return outcomes


def measures(outcomes: Sequence[ScoredQuery]) -> dict[str, tuple[int, int]]:
    """Each measure as a count, and the count that it is a share of."""
    answerable = [one for one in outcomes if one.case.article]
    unanswerable = [one for one in outcomes if not one.case.article]
    matched, sure = [one for one in outcomes if one.matched], [one for one in outcomes if one.sure]
    return {
        "Right article first": (sum(one.right for one in answerable), len(answerable)),
        "Right article in the first three": (
            sum(one.case.article in one.guesses for one in answerable),
            len(answerable),
        ),
        "Matched, so that a draft is made": (len(matched), len(outcomes)),
        "Wrong among the matched": (sum(not one.right for one in matched), len(matched)),
        "Matched without doubt": (len(sure), len(outcomes)),
        "Wrong among those without doubt": (sum(not one.right for one in sure), len(sure)),
        "Unanswerable and left unmatched": (sum(not one.matched for one in unanswerable), len(unanswerable)),
    }
