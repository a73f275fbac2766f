"""Comparing texts by their spelling, which works in any language and for words that the encoder never saw."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.language import HAN, KANA
from ticket_agent.base.text.normalization import normalize

_TOKEN = re.compile(rf"[{KANA}{HAN}]|\d+|[^\W\d_{KANA}{HAN}]{{1,30}}")
_MAX_CHARACTERS = 600


def terms_of(text: str) -> NDArray[np.uint32]:
    """Hashes of the words, word pairs and pieces of words, each once. A Chinese character counts as a word."""
    plain = re.sub("[\u0300-\u036f'’]", "", normalize("NFKD", text[:_MAX_CHARACTERS].casefold()))
    # A number's length says more than its value.
    tokens = ["0" * min(len(token), 7) if token.isdigit() else token for token in _TOKEN.findall(plain)]
    pairs = (zlib.crc32(f"{first} {second}".encode()) for first, second in pairwise(tokens))
    return np.fromiter({*chain.from_iterable(map(_pieces, tokens)), *pairs}, np.uint32)


@lru_cache(maxsize=4096)
def _pieces(token: str) -> tuple[int, ...]:
    marked = f"<{token}>"
    pieces = [marked[at : at + size] for size in (3, 4) for at in range(len(marked) - size + 1)]
    return tuple(zlib.crc32(piece.encode()) for piece in [f"[{token}]", *pieces])


class Vocabulary:
    """TF-IDF over the terms of the examples."""

    def __init__(self, terms: NDArray[np.uint32], rarity: NDArray[np.float32]) -> None:
        self.terms, self.rarity = terms, rarity
        self._unseen_rarity = rarity.max()

    @classmethod
    def of(cls, texts: Sequence[str]) -> Vocabulary:
        terms, counts = np.unique(np.concatenate([terms_of(text) for text in texts]), return_counts=True)
        return cls(terms, (1 + np.log((1 + len(texts)) / (1 + counts))).astype(np.float32))

    def rows(self, texts: Sequence[str]) -> sparse.csr_array:
        """A row a text, of unit length but for its unseen terms: what is new about a text makes it less like any."""
        found = [terms_of(text) for text in texts]
        terms = np.concatenate(found)
        owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(own) for own in found])
        columns = np.searchsorted(self.terms, terms).clip(max=len(self.terms) - 1).astype(np.int32)
        seen = self.terms[columns] == terms
        weights = np.where(seen, self.rarity[columns], self._unseen_rarity)
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        return sparse.csr_array((weights[seen], (owners[seen], columns[seen])), shape=(len(texts), len(self.terms)))
