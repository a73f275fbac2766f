"""Grouping the questions that had no article, or whose draft staff rewrote. A worker's chore."""

import time
import zlib
from collections.abc import Sequence

import numpy as np
from sqlalchemy import select, update

from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.base.text.words import search_words
from ticket_agent.review.insights.gaps import IS_GAP
from ticket_agent.storage.database import Database
from ticket_agent.storage.models.autonomy import Review
from ticket_agent.storage.models.tickets import Ticket

LATEST = 1000
WORD_SLOTS = 4096
# Of meaning and of words together, and of words alone, to the middle of a group.
ALIKE, ALIKE_IN_WORDS = 0.42, 0.25
DUTY = 0.02


class GapFinder:
    def __init__(self, database: Database, encoder: Encoder) -> None:
        self._database, self._encoder = database, encoder
        self._read: dict[int, tuple[str, Vectors]] = {}
        self._rest_until = 0.0

    def regroup(self) -> None:
        if time.monotonic() < self._rest_until:
            return
        with self._database.exclusively("grouping gaps", wait=False) as held:
            if held:
                started = time.monotonic()
                self._regroup()
                self._rest_until = started + (time.monotonic() - started) / DUTY

    def _regroup(self) -> None:
        query = select(Review.id, Review.question, Review.gap).join(Ticket).where(IS_GAP).order_by(Review.id.desc())
        with self._database.reading() as session:
            rows = session.execute(query.limit(LATEST)).all()
        if all(row.gap for row in rows):
            return
        new = [row for row in rows if row.id not in self._read]
        questions = read_questions(self._encoder, [RawQuestion(row.question) for row in new]) if new else []
        self._read |= {row.id: (question.text, question.vector) for row, question in zip(new, questions, strict=True)}
        self._read = {row.id: self._read[row.id] for row in rows}
        texts, vectors = zip(*self._read.values(), strict=True)
        typical = group(texts, np.stack(vectors))
        moved = [
            {"id": row.id, "gap": rows[place].id}
            for row, place in zip(rows, typical, strict=True)
            if row.gap != rows[place].id
        ]
        # One at a time would be slow, and all at once could cross a decision's locks.
        for start in range(0, len(moved), 50):
            self._database.retrying(lambda session: session.execute(update(Review), moved[start : start + 50]))  # noqa: B023


def group(texts: Sequence[str], vectors: Vectors) -> list[int]:
    """For each text, the place of its group's most typical one. Those with the most neighbours gather them first."""
    words = word_likeness(texts)
    # The default encoder reads Latin script only, and finds all else alike.
    latin = np.array([sum(map(str.isascii, text)) > len(text) / 2 for text in texts])
    near = np.where(np.outer(latin, latin), 0.7 * vectors @ vectors.T + 0.3 * words >= ALIKE, words >= ALIKE_IN_WORDS)
    np.fill_diagonal(near, True)
    typical = np.full(len(texts), -1)
    for place in np.argsort(-near.sum(axis=1), kind="stable"):
        if typical[place] < 0:
            typical[near[place] & (typical < 0)] = place
    return [int(place) for place in typical]


def word_likeness(texts: Sequence[str]) -> Vectors:
    counts = np.zeros((len(texts), WORD_SLOTS), np.float32)
    for row, text in zip(counts, texts, strict=True):
        row[[zlib.crc32(word[:6].encode()) % WORD_SLOTS for word in search_words(text)]] = 1
    counts *= np.log((len(texts) + 10) / (counts.sum(axis=0) + 1))
    counts /= np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1e-9)
    return counts @ counts.T
