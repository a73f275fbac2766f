"""Measuring how alike two texts are, by meaning (the encoder's vectors) and by spelling (TF-IDF).

Spelling works in any language, and for words that the encoder never saw. A text is "foreign" if the encoder cannot read
its language, and spelling then counts for more than meaning.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.encoder import Encoder, Vectors, centred
from ticket_agent.base.text.language import HAN, KANA, LANGUAGE_NAMES
from ticket_agent.base.text.normalization import without_accents
from ticket_agent.base.text.question import Question

type Flags = NDArray[np.bool_]

_TOKEN = re.compile(rf"[{KANA}{HAN}]|\d+|[^\W\d_{KANA}{HAN}]{{1,30}}")
_MAX_CHARACTERS = 600
_BLOCK = 384
_SHARPNESS = 1.6
# The weight of spelling where meaning has 1. For a foreign text, the two weights are swapped.
_MINOR_WEIGHT = 0.15

# The same four sentences in each language, for `readable_languages`.
_PROBES = {
    "en": ["I forgot my password", "The parcel is damaged", "How much does it cost?", "Please cancel the booking"],
    "zh": ["我忘记了密码", "包裹损坏了", "这个多少钱？", "请取消预订"],
    "es": ["Olvidé mi contraseña", "El paquete está dañado", "¿Cuánto cuesta?", "Por favor, anule la reserva"],
    "ru": ["Я забыл пароль", "Посылка повреждена", "Сколько это стоит?", "Пожалуйста, отмените бронирование"],
}


def terms_of(text: str) -> NDArray[np.uint32]:
    """Hashes of the words, word pairs and pieces of words, each once. A Chinese character counts as a word."""
    plain = re.sub("['’]", "", without_accents(text[:_MAX_CHARACTERS].casefold()))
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
        """A unit-length row for each text, less its unseen terms. So new words make a text less like any example."""
        found = [terms_of(text) for text in texts]
        terms = np.concatenate(found)
        owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(own) for own in found])
        columns = np.searchsorted(self.terms, terms).clip(max=len(self.terms) - 1).astype(np.int32)
        seen = self.terms[columns] == terms
        weights = np.where(seen, self.rarity[columns], self._unseen_rarity)
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        return sparse.csr_array((weights[seen], (owners[seen], columns[seen])), shape=(len(texts), len(self.terms)))


@dataclass(frozen=True)
class Points:
    """The features of some texts, with a row for each text."""

    vectors: Vectors
    wording: sparse.csr_array
    foreign: Flags

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Points:
        return Points(self.vectors[rows], self.wording[rows], self.foreign[rows])

    def blocks(self) -> list[slice]:
        """Slices of the rows, each small enough to compare with thousands of other points at once."""
        return [slice(at, at + _BLOCK) for at in range(0, len(self.foreign), _BLOCK)]


@dataclass(frozen=True)
class FeatureSpace:
    centre: Vectors
    vocabulary: Vocabulary
    readable: frozenset[str]
    # Whether most examples are foreign. A text of unknown language is then taken to be foreign too.
    mostly_foreign: bool

    def place(self, questions: Sequence[Question]) -> Points:
        return Points(
            centred(np.stack([question.vector for question in questions]), self.centre),
            self.vocabulary.rows([question.text for question in questions]),
            np.array([self._is_foreign(question) for question in questions]),
        )

    def _is_foreign(self, question: Question) -> bool:
        if question.language:
            return question.language not in self.readable
        if self.readable >= LANGUAGE_NAMES.keys():
            return False
        return self.mostly_foreign or any(letter.isalpha() and not letter.isascii() for letter in question.text)


@dataclass(frozen=True)
class Similarities:
    """Matrices with a row for each text compared, and a column for each reference point."""

    meaning: Vectors
    spelling: Vectors
    kernel: Vectors


class ReferencePoints:
    """Points laid out so that others are quickly compared with all of them."""

    def __init__(self, points: Points) -> None:
        self._vectors = points.vectors
        self._by_term = points.wording.T.tocsr()
        self._by_meaning, self._by_spelling = _scales(points.foreign)

    def compare(self, points: Points) -> Similarities:
        meaning = points.vectors @ self._vectors.T
        spelling = (points.wording @ self._by_term).toarray()
        by_meaning, by_spelling = _scales(points.foreign)
        # Scaling both sides keeps the kernel positive definite when languages are mixed.
        kernel = np.exp(_SHARPNESS * (meaning - 1))
        kernel *= by_meaning[:, None]
        kernel *= self._by_meaning
        kernel += spelling * by_spelling[:, None] * self._by_spelling
        return Similarities(meaning, spelling, kernel)


def readable_languages(encoder: Encoder) -> frozenset[str]:
    """The languages whose probes the encoder relates as it does the English ones. Every language, if all pass."""
    vectors = encoder.encode([text for texts in _PROBES.values() for text in texts])
    english, *others = (centred(own, own.mean(axis=0)) for own in np.split(vectors, len(_PROBES)))
    agreement = [float((english * other).sum(axis=1).mean()) for other in others]
    passed = {code for code, value in zip(_PROBES, [1.0, *agreement], strict=True) if value > 0.5}
    return frozenset(LANGUAGE_NAMES if len(passed) == len(_PROBES) else passed)


def _scales(foreign: Flags) -> tuple[Vectors, Vectors]:
    minor, major = np.float32(_MINOR_WEIGHT**0.5), np.float32(1)
    return np.where(foreign, minor, major), np.where(foreign, major, minor)
