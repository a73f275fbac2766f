"""The chore that groups similar questions which had no article, or whose draft staff rewrote, into gaps."""

import time
import zlib
from collections.abc import Sequence
from itertools import batched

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
# How similar a question must be to its group's centre: by meaning and words together, and by words alone.
ALIKE, ALIKE_IN_WORDS = 0.42, 0.25
# The share of a worker's time that grouping may take.
TIME_SHARE = 0.02


class GapFinder:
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
