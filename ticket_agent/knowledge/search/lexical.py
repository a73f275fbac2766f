"""Lexical search, by shared words and letters. It needs no dictionary, so it works in any language."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.text.normalization import normalize, without_accents

# Hashed terms, with repeats. An odd hash marks a minor term, which counts for less.
type Terms = NDArray[np.uint32]

MINOR_WEIGHT = 0.5
# Added to the number of documents. Otherwise no word could count as rare among only two articles.
UNSEEN_DOCUMENTS = 5
# A question with more terms than this matches more of them by chance, so its scores are scaled down.
USUAL_TERMS = 40
# BM25's k1 and b.
SATURATION, LENGTH_EFFECT = 1.2, 0.6

# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, and Hangul joins its particles to words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A run of letters. The vowel signs of Indian scripts are listed because \w does not match them.
_RUN = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# These are common in questions and rare in articles, so BM25 would overrate them in a small knowledge base.
_CHINESE_FUNCTION_WORDS = re.compile(
    "请问|你好|您好|谢谢|怎么办|怎么样|怎么|怎样|如何|为什么|什么|是不是|能不能|有没有|可不可以|可以|是否|我们|你们|一下|这个|那个|"
    "需要|[我你您的了吗呢吧啊呀是在和或请想要能会把被就都也还很]"
)
_COMMON_CHARACTERS = frozenset(
    "一不人有他这中大来上个到说们为子地出道时年得那下以生自着去之过家对可她里后小么心多天而好然没日于起发成事只作当看无开"
    "十用主行方又如前所本见经头面同三已老从动两长知样现分将外但些与高意进此实回二理点月明其种全工己儿者向情部正定问力等几"
    "什间新位因重次使相给才比太最及别再它做每该让跟找帮候却觉希望"
)


def word_terms(text: str) -> Terms:
    return _joined(map(_hash_word, _runs(text)))


def letter_terms(text: str) -> Terms:
    """Short sequences of letters, which survive a typing error, an inflection or a compound."""
    return _joined(map(_hash_letters, _runs(text)))


def is_mentioned(text: str, document: Terms) -> bool:
    """Whether the document has most of the text's terms. Minor terms are ignored: "us" is in "US$" too."""
    terms = word_terms(text)
    major = terms[terms & 1 == 0]
    return bool(2 * np.isin(major, document).sum() > len(major))


def _runs(text: str) -> list[str]:
    plain = text.casefold()
    if not plain.isascii():
        plain = _CHINESE_FUNCTION_WORDS.sub(" ", normalize("NFC", without_accents(plain)))
    return _RUN.findall(plain)


@lru_cache(20_000)
def _hash_word(run: str) -> bytes:
    if _IS_UNSPACED.match(run):
        common = [character for character in run if character in _COMMON_CHARACTERS]
        major = [character for character in run if character not in _COMMON_CHARACTERS]
        return _hashed(major) + _hashed([*common, *_slices(run, 2)], minor=True)
    if not run.isalpha():
        return _hashed([run])
    # The first letters of a word stand in for its stem. Short words say little in most languages, so they are minor.
    return _hashed([run[:4]], minor=len(run) < 4) + _hashed([run[:7]] if len(run) > 4 else [], minor=True)


@lru_cache(20_000)
def _hash_letters(run: str) -> bytes:
    if _IS_UNSPACED.match(run):
        return _hash_word(run)
    return _hashed(_slices(f" {run} ", 4), minor=len(run) < 4)


def _slices(text: str, size: int) -> Iterable[str]:
    return (text[at : at + size] for at in range(len(text) - size + 1))


def _hashed(terms: Iterable[str], *, minor: bool = False) -> bytes:
    return np.array([zlib.crc32(term.encode()) & ~1 | minor for term in terms], np.uint32).tobytes()


def _joined(hashes: Iterable[bytes]) -> Terms:
    return np.frombuffer(b"".join(hashes), np.uint32)


class TermIndex:
    """BM25, divided by the norm of the question's term weights so that scores compare across knowledge bases."""

    def __init__(self, documents: Sequence[Terms]) -> None:
        self._size = len(documents)
        lengths = np.array([len(terms) for terms in documents], np.int64)
        # Pack each term into the high 32 bits and its document into the low, so that one sort groups them by term.
        pairs = np.concatenate([np.zeros(0, np.uint64), *documents]) << np.uint64(32)
        pairs |= np.repeat(np.arange(self._size, dtype=np.uint64), lengths)
        pairs, counts = np.unique(pairs, return_counts=True)
        terms, frequencies = np.unique((pairs >> np.uint64(32)).astype(np.uint32), return_counts=True)
        # A last entry with no postings stands for every term that no document has.
        self._terms = np.append(terms, np.uint32(0xFFFFFFFF))
        self._frequencies = np.append(frequencies, 0)
        self._starts = self._frequencies.cumsum() - self._frequencies
        self._documents = pairs.astype(np.uint32)
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * lengths * self._size / max(float(lengths.sum()), 1))
        self._presence = (counts / (counts + damping[self._documents])).astype(np.float32)

    def scores(self, question: Terms) -> NDArray[np.float64]:
        terms = np.unique(question)
        places = np.searchsorted(self._terms, terms)
        frequencies = np.where(self._terms[places] == terms, self._frequencies[places], 0)
        if not frequencies.any():
            return np.zeros(self._size)
        weights = np.log((self._size + UNSEEN_DOCUMENTS) / (frequencies + 0.5)) * np.where(terms & 1, MINOR_WEIGHT, 1)
        weights /= np.sqrt(weights @ weights * max(1, len(terms) / USUAL_TERMS))
        offsets = self._starts[places] - frequencies.cumsum() + frequencies
        postings = np.repeat(offsets, frequencies) + np.arange(frequencies.sum())
        evidence = self._presence[postings] * np.repeat(weights, frequencies)
        return np.bincount(self._documents[postings], evidence, self._size).astype(np.float64, copy=False)
