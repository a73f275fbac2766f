"""Measuring how alike two texts are, by meaning and by spelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ticket_agent.base.text.encoder import Encoder, Vectors
from ticket_agent.base.text.filler import centred
from ticket_agent.base.text.language import NAMES
from ticket_agent.base.text.question import Question
from ticket_agent.knowledge.triage.spelling import Vocabulary

Flags = NDArray[np.bool_]

_BLOCK = 384
_SHARPNESS = 1.6
# The weight of spelling beside meaning, and the other way round for a language that the encoder cannot read.
_MINOR_WEIGHT = 0.15

_PROBES = {
    "en": ["I forgot my password", "The parcel is damaged", "How much does it cost?", "Please cancel the booking"],
    "zh": ["我忘记了密码", "包裹损坏了", "这个多少钱？", "请取消预订"],
    "es": ["Olvidé mi contraseña", "El paquete está dañado", "¿Cuánto cuesta?", "Por favor, anule la reserva"],
    "ru": ["Я забыл пароль", "Посылка повреждена", "Сколько это стоит?", "Пожалуйста, отмените бронирование"],
}


@dataclass(frozen=True)
class Points:
    """Texts, a row each."""

    vectors: Vectors
    wording: sparse.csr_array
    # Whether the encoder cannot read the text's language, so that its vector says little.
    foreign: Flags

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Points:
        return Points(self.vectors[rows], self.wording[rows], self.foreign[rows])

    def blocks(self) -> list[slice]:
        """Few enough rows at a time to compare with thousands of others."""
        return [slice(at, at + _BLOCK) for at in range(0, len(self.foreign), _BLOCK)]


@dataclass(frozen=True)
class Space:
    centre: Vectors
    vocabulary: Vocabulary
    readable: frozenset[str]
    # Whether most examples are foreign, and so most likely a text whose language is not known.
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
        if self.readable >= NAMES.keys():
            return False
        return self.mostly_foreign or any(letter.isalpha() and not letter.isascii() for letter in question.text)


@dataclass(frozen=True)
class Likeness:
    """A row for each text compared, and a column for each known one."""

    meaning: Vectors
    spelling: Vectors
    kernel: Vectors


class Known:
    """Points laid out so that others are quickly compared with all of them."""

    def __init__(self, points: Points) -> None:
        self._vectors = points.vectors
        self._by_term = points.wording.T.tocsr()
        self._by_meaning, self._by_spelling = _scales(points.foreign)

    def compare(self, points: Points) -> Likeness:
        meaning = points.vectors @ self._vectors.T
        spelling = (points.wording @ self._by_term).toarray()
        by_meaning, by_spelling = _scales(points.foreign)
        # Scaling both sides keeps the kernel positive definite when languages are mixed.
        kernel = np.exp(_SHARPNESS * (meaning - 1))
        kernel *= by_meaning[:, None]
        kernel *= self._by_meaning
        kernel += spelling * by_spelling[:, None] * self._by_spelling
        return Likeness(meaning, spelling, kernel)


def readable_languages(encoder: Encoder) -> frozenset[str]:
    """Asks the encoder itself: it reads a language if it tells sentences apart there as it does in English."""
    vectors = encoder.encode([text for texts in _PROBES.values() for text in texts])
    english, *others = (centred(own, own.mean(axis=0)) for own in np.split(vectors, len(_PROBES)))
    agreement = [float((english * other).sum(axis=1).mean()) for other in others]
    passed = {code for code, value in zip(_PROBES, [1.0, *agreement], strict=True) if value > 0.5}
    return frozenset(NAMES if len(passed) == len(_PROBES) else passed)


def _scales(foreign: Flags) -> tuple[Vectors, Vectors]:
    minor, major = np.float32(_MINOR_WEIGHT**0.5), np.float32(1)
    return np.where(foreign, minor, major), np.where(foreign, major, minor)
