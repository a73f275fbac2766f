"""Scoring retrieval on questions whose articles are known, through the code that live tickets use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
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
    # The id of the article that answers the question. Empty if none does.
    article: str
    category: str | None = None


@dataclass(frozen=True)
class ScoredQuery:
    label: LabelledQuery
    # The ids of the three best published articles, however badly they fit, and the fit of the first.
    guesses: list[str]
    fit: float
    # Whether a ticket would get a draft, and whether retrieval would also let that draft be sent unreviewed.
    matched: bool
    confident: bool

    @property
    def guess(self) -> str:
        return self.guesses[0] if self.guesses else ""

    @property
    def right(self) -> bool:
        return bool(self.label.article) and self.guess == self.label.article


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


def score_queries(snapshot: Snapshot, labelled: Sequence[LabelledQuery]) -> list[ScoredQuery]:
    scored = []
    for batch in batched(labelled, BATCH, strict=False):
        questions = read_questions(snapshot.encoder, [label.asked for label in batch])
        queries = [Query(question, label.category) for question, label in zip(questions, batch, strict=True)]
        rankings, _ = rank_candidates(snapshot, queries, None)
        for label, query, ranked in zip(batch, queries, rankings, strict=True):
            found = select_hits(snapshot, ranked, query)
            best = [one for one in ranked if one.entry.article.status == "published"][:3]
            guesses, fit = [one.entry.article.id for one in best], best[0].fit if best else 0.0
            scored.append(ScoredQuery(label, guesses, fit, bool(found.hits), bool(found.hits) and not found.doubt))
    return scored


def measures(scored: Sequence[ScoredQuery]) -> dict[str, tuple[int, int]]:
    """Each measure's name, with a count and the total that the count is a share of."""
    answerable = [one for one in scored if one.label.article]
    unanswerable = [one for one in scored if not one.label.article]
    matched, confident = [one for one in scored if one.matched], [one for one in scored if one.confident]
    in_first_three = sum(one.label.article in one.guesses for one in answerable)
    return {
        "Right article first": (sum(one.right for one in answerable), len(answerable)),
        "Right article in the first three": (in_first_three, len(answerable)),
        "Matched, so that a draft is made": (len(matched), len(scored)),
        "Wrong among the matched": (sum(not one.right for one in matched), len(matched)),
        "Matched without doubt": (len(confident), len(scored)),
        "Wrong among those without doubt": (sum(not one.right for one in confident), len(confident)),
        "Unanswerable and left unmatched": (sum(not one.matched for one in unanswerable), len(unanswerable)),
    }


def describe_misses(scored: Sequence[ScoredQuery]) -> list[str]:
    missed = [one for one in scored if not one.right and (one.label.article or one.matched)]
    return [
        f"{one.fit:.2f}  got {one.guess or 'none'}, expected {one.label.article or 'none'}: "
        f"{' '.join(one.label.asked.text.split())[:100]}"
        for one in sorted(missed, key=lambda one: -one.fit)
    ]
