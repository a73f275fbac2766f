"""Knowledge gaps: groups of similar questions that no article answers well, and an article to start from."""

import re
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched

import numpy as np
from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session, aliased

from ticket_agent.base.errors import NotFound
from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.masking import mask
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.base.text.words import search_words
from ticket_agent.knowledge.articles import IS_CURRENT
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.articles import ArticleHead, ArticleVersion
from ticket_agent.storage.models.autonomy import REWRITTEN, Review
from ticket_agent.storage.models.tickets import Ticket
from ticket_agent.tickets.verdicts import without_courtesies

_UNPUBLISHED = select(ArticleHead.id).join(ArticleVersion, IS_CURRENT).where(ArticleVersion.status != "published")
IS_GAP = (
    (Review.unanswerable | Review.verdict.in_(REWRITTEN))
    & (~Review.covered | Review.covered_by.in_(_UNPUBLISHED))
    & ~Ticket.spam
)
REMOVED = "[removed]"
LATEST = 1000
WORD_SLOTS = 4096
# How similar a question must be to its group's centre: by meaning and words together, and by words alone.
ALIKE, ALIKE_IN_WORDS = 0.42, 0.25
# The share of a worker's time that grouping may take.
TIME_SHARE = 0.02
_STREETS = "street|st|road|rd|avenue|ave|lane|drive|court|boulevard"
_PERSONAL = re.compile(
    "|".join(
        [
            r"[\w.+-]{1,64}@[\w.-]{1,255}\w",  # an e-mail address
            r"https?://[^\s/]+/\S*[^\s.,)]",  # a link beyond a home page, which may lead to an order
            rf"\b\d{{1,5}} (?:[\w'.-]+ ){{1,3}}(?i:{_STREETS})\b[^.\n]{{0,60}}",
            r"\b[\w-]{2,30}(?:straße|strasse|str\.|weg|gasse|platz|straat) ?\d{1,4}\w?",
            r"[\u4e00-\u9fff]{2,15}(?:[路街道巷]|小区)\d{1,5}[号栋幢][\d号栋幢单元室楼层-]{0,20}",
            r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b",  # British and Canadian postcodes
            r"\b\d{1,4}[./-]\d{1,2}[./-]\d{2,4}\b",  # a date
            r"\+?\(?\d[\d ()-]{6,20}\d",  # a telephone or account number
            r"#?(?<![A-Za-z0-9])(?=[A-Za-z0-9-]{0,30}\d{4})[A-Za-z0-9][A-Za-z0-9-]{4,30}",  # an order number
        ]
    )
)


@dataclass(frozen=True)
class Gap:
    id: int
    question: str
    tickets: int
    # How many of those tickets staff have answered.
    answers: int
    # The id of an unpublished article that was written for this gap.
    article: str | None


def list_gaps(session: Session, since: datetime, limit: int = 10) -> list[Gap]:
    """Largest first. Each shows its most typical question, or its latest if the typical one predates the period."""
    tickets = func.count(Review.ticket_id.distinct())
    shown = func.coalesce(func.max(Review.id).filter(Review.id == Review.gap), func.max(Review.id))
    sizes = (
        select(
            shown.label("shown"),
            tickets.label("tickets"),
            func.count(Review.answer).label("answers"),
            func.max(Review.covered_by).label("article"),
        )
        .join(Ticket)
        .where(IS_GAP, Review.gap.is_not(None), Review.created_at >= since)
        .group_by(Review.gap)
        .order_by(tickets.desc(), Review.gap.desc())
        .limit(limit)
        .subquery()
    )
    query = select(Review.id, Review.question, sizes.c.tickets, sizes.c.answers, sizes.c.article)
    query = query.join(sizes, sizes.c.shown == Review.id).order_by(sizes.c.tickets.desc(), Review.id.desc())
    return [Gap(*row) for row in session.execute(query)]


def gap_members(session: Session, gap: int, since: datetime) -> list[tuple[Review, Ticket]]:
    """The reviews and tickets of a gap, the most typical first."""
    query = (
        select(Review, Ticket)
        .join(Ticket)
        .where(IS_GAP, _in_same_gap(gap), Review.created_at >= since)
        .order_by(Review.id != Review.gap, Review.id.desc())
    )
    if members := [(review, ticket) for review, ticket in session.execute(query.limit(50))]:
        return members
    raise NotFound("An article covers this gap, or nobody asked it in this period.")


def propose_article(members: Sequence[tuple[Review, Ticket]]) -> dict[str, str | None]:
    """Drafts an article from the staff reply that has most in common with the others. Nothing is stored."""
    answers = [remove_personal_details(review.answer, ticket) for review, ticket in members if review.answer]
    vocabularies = [set(search_words(answer)) for answer in answers]
    agreement = [sum(len(own & other) / (len(own | other) or 1) for other in vocabularies) for own in vocabularies]
    review, ticket = members[0]
    question = " ".join(remove_personal_details(review.question, ticket).split())
    asked = re.search(r"[^.!?。！？]{8,150}[?？]", question)
    return {
        "title": (asked[0] if asked else question[:100]).strip(),
        "text": answers[agreement.index(max(agreement))] if answers else "",
        "category": review.category,
    }


def remove_personal_details(text: str, ticket: Ticket) -> str:
    """Removes the details that can be recognised. A third person's name cannot be, so staff must read the result."""
    text = _PERSONAL.sub(REMOVED, mask(without_courtesies(text[:10_000])))
    customer = ticket.customer
    in_address = re.findall(r"[^\W\d_]{3,}", customer.get("email", "").partition("@")[0])
    # Match names with their capitals, so that the name Will May leaves "will arrive" alone.
    names = {part.capitalize() if part.islower() else part for part in (*customer.get("name", "").split(), *in_address)}
    for part in sorted({*names, customer.get("id", "")}, key=len, reverse=True):
        if len(part) > 1:
            text = re.sub(rf"(?<![A-Za-z0-9\[]){re.escape(part)}(?![A-Za-z0-9])", REMOVED, text)
    return text


def mark_covered(session: Session, gap: int, article_id: str) -> None:
    session.execute(update(Review).where(_in_same_gap(gap)).values(covered=True, covered_by=article_id))


def _in_same_gap(review: int) -> ColumnElement[bool]:
    """A gap's id is that of its most typical review, which can change while its page is open, so look it up."""
    named = aliased(Review)
    return Review.gap == select(named.gap).where(named.id == review).scalar_subquery()


class GapFinder:
    """The chore that groups the questions which had no article, or whose draft staff rewrote."""

    def __init__(self, database: Database, encoder: Encoder) -> None:
        self._database, self._encoder = database, encoder
        self._encoded: dict[int, tuple[str, Vectors]] = {}
        self._rest_until = 0.0

    def regroup(self) -> None:
        if time.monotonic() < self._rest_until:
            return
        with self._database.exclusively("grouping gaps", wait=False) as held:
            if held:
                started = time.monotonic()
                self._regroup()
                self._rest_until = started + (time.monotonic() - started) / TIME_SHARE

    def _regroup(self) -> None:
        query = select(Review.id, Review.question, Review.gap).join(Ticket).where(IS_GAP).order_by(Review.id.desc())
        with self._database.reading() as session:
            rows = session.execute(query.limit(LATEST)).all()
        if all(row.gap for row in rows):
            return
        new = [row for row in rows if row.id not in self._encoded]
        questions = read_questions(self._encoder, [RawQuestion(row.question) for row in new]) if new else []
        self._encoded |= {
            row.id: (question.text, question.vector) for row, question in zip(new, questions, strict=True)
        }
        self._encoded = {row.id: self._encoded[row.id] for row in rows}
        texts, vectors = zip(*self._encoded.values(), strict=True)
        typical = group(texts, np.stack(vectors))
        moved = [
            {"id": row.id, "gap": rows[index].id}
            for row, index in zip(rows, typical, strict=True)
            if row.gap != rows[index].id
        ]
        # Small batches, because one large update could deadlock with a reviewer's decision.
        for batch in batched(moved, 50, strict=False):
            self._database.retrying(lambda session: session.execute(update(Review), list(batch)))  # noqa: B023


def group(texts: Sequence[str], vectors: Vectors) -> list[int]:
    """For each text, the index of its group's centre. The texts with the most neighbours become centres first."""
    words = word_likeness(texts)
    # The default encoder reads only Latin script, so compare other texts by their words alone.
    latin = np.array([sum(map(str.isascii, text)) > len(text) / 2 for text in texts])
    near = np.where(np.outer(latin, latin), 0.7 * vectors @ vectors.T + 0.3 * words >= ALIKE, words >= ALIKE_IN_WORDS)
    np.fill_diagonal(near, True)
    typical = np.full(len(texts), -1)
    for index in np.argsort(-near.sum(axis=1), kind="stable"):
        if typical[index] < 0:
            typical[near[index] & (typical < 0)] = index
    return [int(index) for index in typical]


def word_likeness(texts: Sequence[str]) -> Vectors:
    """The cosine similarity of every pair of texts, over hashed words that are weighted by their rarity."""
    counts = np.zeros((len(texts), WORD_SLOTS), np.float32)
    for row, text in zip(counts, texts, strict=True):
        row[[zlib.crc32(word[:6].encode()) % WORD_SLOTS for word in search_words(text)]] = 1
    counts *= np.log((len(texts) + 10) / (counts.sum(axis=0) + 1))
    counts /= np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1e-9)
    return counts @ counts.T
