"""What a wrong version of an article said that the present one does not, and whether a text says the same.

Texts are compared by their words and figures, in any language. That cannot see through a translation or a free
paraphrase, so a reading can also be "unclear".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from ticket_agent.base.text.normalization import normalize
from ticket_agent.base.text.words import search_words, split_sentences
from ticket_agent.workflow.replay.recalls.negation import Reversal, find_reversal

_FIGURE_OR_SIGN = re.compile(r"(\d+(?:[.,]\d+)*|[%$¢-¥₠-₿])")
_LIST_MARK = re.compile(r"(?m)^[ \t]*\d{1,3}[.)] ")
# Two sentences speak of the same thing if they share this part of the shorter one's terms, and may if faintly.
_RELATED, _FAINTLY = 0.5, 0.35
# A sentence with this part of another's terms is that one, lightly edited.
_NEARLY_ALL = 0.75
# A figure with this many digits, such as 12.95, hardly turns up by chance.
_TELLING_DIGITS = 3


class Tokenized(NamedTuple):
    text: str
    # Its words, figures and signs in order. Case and punctuation make no other sentence.
    tokens: tuple[str, ...]
    # The same with each word cut to five letters: a rough stem, but one that works in any language.
    stems: frozenset[str]
    figures: frozenset[str]
    # The figures and the stems that carry meaning. Short Latin words are mostly grammar.
    terms: frozenset[str]


@dataclass(frozen=True, eq=False)
class WrongSentence:
    """A sentence that was wrong, and the one that took its place, if any."""

    wrong: Tokenized
    right: Tokenized | None
    # The wrong sentence's capitalised words, such as a product's name, that the article no longer has anywhere.
    wrong_names: frozenset[str]

    @cached_property
    def reversal(self) -> Reversal | None:
        return find_reversal(self.wrong.text, self.right.text) if self.right else None

    @property
    def wrong_figures(self) -> frozenset[str]:
        return self.wrong.figures - self.right.figures if self.right else self.wrong.figures


class SentenceMatch(NamedTuple):
    """How one sentence of a text bears on one claim."""

    claim: WrongSentence
    # "quotes" is beyond doubt. "repeats" is so only in a reply that was drafted from the article.
    how: Literal["quotes", "repeats", "touches", "corrects"]
    sentence: str


@dataclass
class Comparison:
    # The claims that the text makes, each by its clearest echo.
    wrong: dict[WrongSentence, SentenceMatch] = field(default_factory=dict)
    corrected: set[WrongSentence] = field(default_factory=set)
    # A sentence that speaks of a claim, and cannot be told to agree or disagree with it.
    touching: str = ""
    # Whether any of it can be traced to the article at all.
    traced: bool = False


class _Index:
    """Finds the sentences that share a term with another, without trying each."""

    def __init__(self, sentences: Sequence[Tokenized]) -> None:
        self.sentences = sentences
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, sentence in enumerate(sentences):
            for term in sentence.terms:
                self._places[term].append(place)

    def near(self, sentence: Tokenized, most: int = 5) -> list[int]:
        """The places of those that share most terms with it."""
        shared = Counter(place for term in sentence.terms for place in self._places.get(term, ()))
        return sorted(shared, key=lambda place: (-shared[place], place))[:most]


class Mistake:
    def __init__(self, wrong_text: str, right_text: str) -> None:
        """`right_text` is empty if the article is no longer published, which makes all of it wrong."""
        old, new = list(_split(wrong_text)), list(_split(right_text))
        before, now = ({sentence.tokens: sentence for sentence in text} for text in (old, new))
        self.exists = [one.tokens for one in old] != [one.tokens for one in new]
        self.added = [sentence for tokens, sentence in now.items() if tokens not in before]
        added = _Index(self.added)
        words_now = {token for tokens in now for token in tokens}
        self.claims = [
            WrongSentence(one, _successor(one, added), _names(one) - words_now)
            for tokens, one in before.items()
            if tokens not in now
        ]
        self._wrong = _Index([claim.wrong for claim in self.claims])
        self._kept = _Index([sentence for tokens, sentence in now.items() if tokens in before])
        # Thousands of replies share their sentences, so each is read once. The article's own need no comparing.
        self._echoes: dict[tuple[str, ...], list[SentenceMatch]] = {tokens: [] for tokens in now}
        for claim in self.claims:
            self._echoes[claim.wrong.tokens] = [SentenceMatch(claim, "quotes", claim.wrong.text)]
            if claim.right:
                self._echoes[claim.right.tokens].append(SentenceMatch(claim, "corrects", claim.right.text))
        self._read: dict[str, tuple[list[SentenceMatch], bool]] = {}

    def read(self, text: str) -> Comparison:
        reading, verbatim = Comparison(), set()
        for piece in _pieces(text):
            if piece not in self._read:
                self._read[piece] = self._read_sentence(_sentence(piece))
            echoes, traced = self._read[piece]
            reading.traced |= traced
            for echo in echoes:
                if echo.how == "corrects":
                    reading.corrected.add(echo.claim)
                elif echo.how == "touches":
                    reading.touching = reading.touching or echo.sentence
                elif echo.how == "quotes" or echo.claim not in reading.wrong:
                    reading.wrong[echo.claim] = echo
                    if echo.sentence == echo.claim.wrong.text:
                        verbatim.add(echo.claim)
        # "The page says 12.95. It is 9.95 now." misleads nobody, but the wrong sentence left standing does.
        reading.corrected -= verbatim
        reading.wrong = {claim: echo for claim, echo in reading.wrong.items() if claim not in reading.corrected}
        return reading

    def says_what_was_added(self, text: str) -> bool:
        added = _Index(self.added)
        return any(_related(sentence, self.added[place]) for sentence in _split(text) for place in added.near(sentence))

    def _read_sentence(self, sentence: Tokenized) -> tuple[list[SentenceMatch], bool]:
        if sentence.tokens in self._echoes:
            return self._echoes[sentence.tokens], True
        kept = [self._kept.sentences[place] for place in self._kept.near(sentence)]
        claims = [self.claims[place] for place in self._wrong.near(sentence)]
        echoes = [
            SentenceMatch(claim, how, sentence.text) for claim in claims if (how := _bearing(sentence, claim, kept))
        ]
        return echoes, bool(echoes) or any(
            _related(sentence, one) for one in [*kept, *(claim.wrong for claim in claims)]
        )


def _bearing(
    sentence: Tokenized, claim: WrongSentence, kept: Sequence[Tokenized]
) -> Literal["quotes", "repeats", "touches", "corrects"] | None:
    """`kept` are the nearest of the article's unchanged sentences, one of which may be what this one repeats."""
    wrong, right = claim.wrong, claim.right
    shared, likeness = sentence.terms & wrong.terms, _likeness(sentence, wrong)
    closer = [one for one in kept if _likeness(sentence, one) > likeness]
    words = shared - wrong.figures
    nearly_all = len(shared) >= max(_NEARLY_ALL * len(wrong.terms), 2)

    right_figures = right.figures - wrong.figures if right else frozenset()
    if right_figures and right_figures <= sentence.figures and words:
        return "corrects"
    figures = sentence.figures & claim.wrong_figures
    if figures and not any(figures <= one.figures for one in closer):
        telling = any(sum(map(str.isdigit, figure)) >= _TELLING_DIGITS for figure in figures)
        if nearly_all or (telling and words):
            return "quotes"
        return "repeats" if telling or words or len(figures) > 1 else "touches"

    if (
        right
        and claim.wrong_names
        and claim.wrong_names <= set(sentence.tokens)
        and _leaning(sentence, wrong, right) > 0
    ):
        return "quotes" if nearly_all else "repeats"
    if len(words) < 2 or any(shared <= one.terms for one in closer):
        return None
    # Where only a figure was wrong, the words around it mislead nobody, unless it was spelled out before its unit.
    if right and claim.wrong_figures and (wrong.stems - wrong.figures) <= right.stems:
        units = {after[:5] for figure, after in pairwise(wrong.tokens) if figure in wrong.figures}
        return "touches" if not sentence.figures and units & sentence.terms and _related(sentence, wrong) else None
    if not _related(sentence, wrong):
        return (
            "touches"
            if _related(sentence, wrong, _FAINTLY) and not any(_related(sentence, one) for one in closer)
            else None
        )
    if right is None:
        return "quotes" if nearly_all else "repeats"
    if claim.reversal:
        repeats = claim.reversal.is_repeated_by(sentence.text)
    elif (leaning := _leaning(sentence, wrong, right)) > 0:
        repeats = True
    else:
        repeats = False if leaning < 0 and _related(sentence, right, _NEARLY_ALL) else None
    if repeats is None:
        # It may have taken only the part of the sentence that was right all along.
        return None if sentence.terms <= wrong.terms & right.terms else "touches"
    return ("quotes" if nearly_all else "repeats") if repeats else "corrects"


def _leaning(sentence: Tokenized, wrong: Tokenized, right: Tokenized) -> float:
    """Above 0 if it has more of what only the wrong sentence has than of what only the right one has."""
    features: list[frozenset[object]] = [one.stems for one in (sentence, wrong, right)]
    if wrong.stems == right.stems:
        features = [frozenset(pairwise(one.tokens)) for one in (sentence, wrong, right)]
    its, wrongs, rights = features
    # If one version only lacks some words of the other, a reply follows it unless it has at least half of those words.
    wrong_share, right_share = (
        len(its & own) / len(own) if own else 0.49 for own in (wrongs - rights, rights - wrongs)
    )
    return wrong_share - right_share


def _names(sentence: Tokenized) -> frozenset[str]:
    """The first word is left out, since it has a capital whatever it is."""
    capitalised = (word for word in re.findall(r"[^\W\d_]{2,}", sentence.text)[1:] if word != word.lower())
    return frozenset(token for word in capitalised for token in search_words(word))


def _successor(wrong: Tokenized, added: _Index) -> Tokenized | None:
    """A row such as "UK: £5" has no term but its figure, so with few new sentences all are tried."""
    near = [added.sentences[place] for place in added.near(wrong)] or added.sentences[:50]
    best = max(near, key=lambda one: len(one.stems & wrong.stems) / len(one.stems | wrong.stems), default=None)
    return best if best and len(best.stems & wrong.stems) >= _RELATED * min(len(best.stems), len(wrong.stems)) else None


def _related(one: Tokenized, other: Tokenized, share: float = _RELATED) -> bool:
    return len(one.terms & other.terms) >= max(share * min(len(one.terms), len(other.terms)), 2)


def _likeness(one: Tokenized, other: Tokenized) -> float:
    return len(one.terms & other.terms) / (len(one.terms | other.terms) or 1)


def _pieces(text: str) -> list[str]:
    """Without the numbers of a list, which all move when a step is added."""
    return [piece.strip() for piece in split_sentences(_LIST_MARK.sub("", text))]


def _split(text: str) -> Iterator[Tokenized]:
    return (sentence for sentence in map(_sentence, _pieces(text)) if sentence.tokens)


def _sentence(text: str) -> Tokenized:
    tokens: list[str] = []
    for place, part in enumerate(_FIGURE_OR_SIGN.split(normalize("NFKC", text))):
        tokens += [_plain_figure(part)] if place % 2 else search_words(part)
    figures = frozenset(token for token in tokens if token[0].isdigit())
    stems = figures | {token[:5] for token in tokens if token not in figures}
    terms = figures | {stem for stem in stems if len(stem) > 3 or (stem.isalpha() and not stem.isascii())}
    return Tokenized(text, tuple(tokens), stems, figures, terms)


def _plain_figure(figure: str) -> str:
    """The same for 1,000 and 1.000, for 12,95 and 12.95, and for 5 and 5.00."""
    return re.sub(r"[.,](?=\d{3}(?!\d))", "", figure).replace(",", ".").removesuffix(".00")
