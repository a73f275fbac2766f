"""Evidence from shared words and letters. It needs no dictionary, so it works for any language and any encoder."""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Hashed terms, sorted, with repeats.
Terms = NDArray[np.uint32]

# Scripts written without spaces: Thai, Lao, Burmese, Khmer, kana and Han. Hangul joins its particles to words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
STEM_LETTERS = 5


def _runs(text: str) -> list[tuple[str, str]]:
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return _RUNS.findall(plain)


def words(text: str) -> Terms:
    """The start of each word, which stands in for its stem, and each character and pair where there are no spaces."""
    terms: list[str] = []
    for unspaced, word in _runs(text):
        if word:
            terms.append(word[:STEM_LETTERS] if word.isalpha() else word)
        else:
            terms += [*unspaced, *(unspaced[at : at + 2] for at in range(len(unspaced) - 1))]
    return np.sort(np.array([zlib.crc32(term.encode()) for term in terms], np.uint32))


class TermIndex:
    """The cosine between TF-IDF vectors, of one text with every document."""

    def __init__(self, documents: Sequence[Terms]) -> None:
        self._size = len(documents)
        owners = np.repeat(np.arange(self._size, dtype=np.uint64), [len(terms) for terms in documents])
        terms = np.concatenate([np.zeros(0, np.uint64), *documents])
        pairs, counts = np.unique(terms << np.uint64(32) | owners, return_counts=True)
        self._terms, starts, spread = np.unique(
            (pairs >> np.uint64(32)).astype(np.uint32), return_index=True, return_counts=True
        )
        self._starts = np.append(starts, len(pairs))
        self._documents = pairs.astype(np.uint32).astype(np.int32)
        self._rarity = np.log((self._size + 1) / (spread + 0.5)) + 0.2
        weights = (1 + np.log(counts)) * np.repeat(self._rarity, spread)
        lengths = np.sqrt(np.bincount(self._documents, weights**2, self._size))
        self._weights = (weights / lengths[self._documents]).astype(np.float32)

    def similarities(self, terms: Terms) -> NDArray[np.float64]:
        terms = np.unique(terms)
        places = np.searchsorted(self._terms, terms)
        places = places[places < len(self._terms)]
        places = places[self._terms[places] == terms[: len(places)]]
        if not len(places):
            return np.zeros(self._size)
        rarity = self._rarity[places]
        length = np.sqrt((rarity**2).sum() + (len(terms) - len(places)) * (np.log(self._size + 1) + 0.2) ** 2)
        starts, sizes = self._starts[places], self._starts[places + 1] - self._starts[places]
        postings = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        weights = self._weights[postings] * np.repeat(rarity / length, sizes)
        return np.bincount(self._documents[postings], weights, self._size)
