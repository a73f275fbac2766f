"""An article's vectors: making them, and keeping them in Postgres under the encoder's name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from numpy.typing import NDArray
from semantic_text_splitter import TextSplitter
from sqlalchemy import Row, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ticket_agent.base.text.encoder import Encoder
from ticket_agent.knowledge import Progress
from ticket_agent.knowledge.articles import IS_CURRENT, Article
from ticket_agent.storage.bulk import among
from ticket_agent.storage.models.articles import SEARCHED, ArticleHead, ArticleVectors, ArticleVersion

# Passages are measured in bytes, which track the number of tokens across scripts better than characters do.
_splitter = TextSplitter.from_callback(lambda text: len(text.encode()), 450)
ARTICLES_PER_CALL = 16


@dataclass(frozen=True)
class Embedding:
    # Where each passage starts in the text.
    starts: list[int]
    # A row for the title, then one for each passage.
    vectors: NDArray[np.float16]


def embed(encoder: Encoder, articles: Sequence[Article], progress: Progress | None) -> Iterator[dict[str, Embedding]]:
    """Yields the embeddings by digest, a few articles at a time."""
    done = 0
    for batch in batched(articles, ARTICLES_PER_CALL, strict=False):
        passages = [_splitter.chunk_indices(article.text) for article in batch]
        # A title reads like a question, so it is encoded as one and not as a passage.
        titles = encoder.encode([article.title for article in batch])
        texts = [f"{one.title[:200]}\n{text}" for one, found in zip(batch, passages, strict=True) for _, text in found]
        bodies = np.split(encoder.encode_passages(texts), np.cumsum([len(found) for found in passages])[:-1])
        yield {
            article.digest: Embedding([start for start, _ in found], np.vstack([title, body]).astype("<f2"))
            for article, found, title, body in zip(batch, passages, titles, bodies, strict=True)
        }
        done += len(batch)
        if progress:
            progress(done, len(articles))


def store_vectors(session: Session, encoder: Encoder, embedded: Mapping[str, Embedding]) -> None:
    rows = [
        {"encoder": encoder.name, "digest": digest, "starts": one.starts, "vectors": one.vectors.tobytes()}
        for digest, one in embedded.items()
    ]
    session.execute(insert(ArticleVectors).on_conflict_do_nothing(), rows)


def read_vectors(session: Session, encoder: Encoder, digests: Iterable[str]) -> dict[str, Embedding]:
    query = select(ArticleVectors.digest, ArticleVectors.starts, ArticleVectors.vectors)
    rows = session.execute(query.where(ArticleVectors.encoder == encoder.name, among(ArticleVectors.digest, digests)))
    return {
        digest: Embedding(starts, np.frombuffer(vectors, "<f2").reshape(len(starts) + 1, -1))
        for digest, starts, vectors in rows
    }


def stored_digests(session: Session, encoder: Encoder, digests: Iterable[str]) -> set[str]:
    query = select(ArticleVectors.digest).where(ArticleVectors.encoder == encoder.name)
    return set(session.scalars(query.where(among(ArticleVectors.digest, digests))))


def searchable_articles(session: Session, encoder: Encoder) -> Sequence[Row[str, int, str, int]]:
    """The `id`, `version` and `digest` of each searched article, and its number of `passages` (None until embedded)."""
    its_vectors = (ArticleVectors.digest == ArticleVersion.digest) & (ArticleVectors.encoder == encoder.name)
    passages = func.cardinality(ArticleVectors.starts).label("passages")
    return session.execute(
        select(ArticleHead.id, ArticleHead.version, ArticleVersion.digest, passages)
        .join(ArticleVersion, IS_CURRENT)
        .outerjoin(ArticleVectors, its_vectors)
        .where(ArticleVersion.status.in_(SEARCHED))
        .order_by(ArticleHead.id)
    ).all()
