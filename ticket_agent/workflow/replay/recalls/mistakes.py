"""Finds what a wrong version of an article said that the present one does not, and whether a text says the same.

Texts are compared by their words and figures, in any language. That cannot recognise a translation or a free
paraphrase, so a comparison may also leave the question open.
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
# Two sentences are related if they share this part of the shorter one's terms, and may be if they share the faint part.
_RELATED, _FAINT = 0.5, 0.35
# A sentence that has this part of another's terms counts as a light edit of that sentence.
_NEARLY_ALL = 0.75
# A figure with this many digits, such as 12.95, hardly turns up by chance.
_TELLING_DIGITS = 3

type Relation = Literal["quotes", "repeats", "touches", "corrects"]


class Tokenized(NamedTuple):
    text: str
    # The sentence's words, figures and signs in order. Sentences that differ only in case or punctuation are equal.
    tokens: tuple[str, ...]
    # The tokens, with each word cut to five letters. That is a rough stem, but it works in any language.
    stems: frozenset[str]
    figures: frozenset[str]
    # The figures and the stems that carry meaning. Short ASCII words are left out, as they are mostly grammar.
    terms: frozenset[str]


@dataclass(frozen=True, eq=False)
class Change:
    """A sentence of the article that was wrong, and the sentence that replaced it, if any."""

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
    """How one sentence of a text relates to one change."""

    change: Change
    # "quotes" is certain, and "repeats" is certain only in a reply that was drafted from the article.
    # "touches" means that the sentence has the same subject, but may agree with either version.
    how: Relation
    sentence: str


@dataclass
class Comparison:
    # The changes whose wrong sentence the text passes on, each with its clearest match.
    wrong: dict[Change, SentenceMatch] = field(default_factory=dict)
    corrected: set[Change] = field(default_factory=set)
    # The text's first sentence that touches a change.
    touching: str = ""
    # Whether any sentence of the text can be traced to the article.
    traced: bool = False


class _Index:
    """Finds the sentences that share a term with a given one, without comparing it with each."""

    def __init__(self, sentences: Sequence[Tokenized]) -> None:
        self.sentences = sentences
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, sentence in enumerate(sentences):
            for term in sentence.terms:
                self._places[term].append(place)

    def near(self, sentence: Tokenized, most: int = 5) -> list[int]:
        """The positions of the sentences that share the most terms with `sentence`."""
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
        self.changes = [
            Change(one, _successor(one, added), _names(one) - words_now)
            for tokens, one in before.items()
            if tokens not in now
        ]
        self._wrong = _Index([change.wrong for change in self.changes])
        self._kept = _Index([sentence for tokens, sentence in now.items() if tokens in before])
        # The article's own sentences need no comparing, so their matches are known from the start.
        self._known_matches: dict[tuple[str, ...], list[SentenceMatch]] = {tokens: [] for tokens in now}
        for change in self.changes:
            self._known_matches[change.wrong.tokens] = [SentenceMatch(change, "quotes", change.wrong.text)]
            if change.right:
                self._known_matches[change.right.tokens].append(SentenceMatch(change, "corrects", change.right.text))
        # Thousands of replies share their sentences, so each sentence is compared only once.
        self._compared: dict[str, tuple[list[SentenceMatch], bool]] = {}

    def compare(self, text: str) -> Comparison:
        comparison, verbatim = Comparison(), set()
        for piece in _pieces(text):
            if piece not in self._compared:
                self._compared[piece] = self._compare_sentence(_tokenize(piece))
            matches, traced = self._compared[piece]
            comparison.traced |= traced
            for match in matches:
                if match.how == "corrects":
                    comparison.corrected.add(match.change)
                elif match.how == "touches":
                    comparison.touching = comparison.touching or match.sentence
                elif match.how == "quotes" or match.change not in comparison.wrong:
                    comparison.wrong[match.change] = match
                    if match.sentence == match.change.wrong.text:
                        verbatim.add(match.change)
        # "The page says 12.95. It is 9.95 now." misleads nobody, but the wrong sentence repeated word for word does.
        comparison.corrected -= verbatim
        comparison.wrong = {
            change: match for change, match in comparison.wrong.items() if change not in comparison.corrected
        }
        return comparison

    def says_what_was_added(self, text: str) -> bool:
        added = _Index(self.added)
        return any(_related(sentence, self.added[place]) for sentence in _split(text) for place in added.near(sentence))

    def _compare_sentence(self, sentence: Tokenized) -> tuple[list[SentenceMatch], bool]:
        """The sentence's matches, and whether it can be traced to the article."""
        if sentence.tokens in self._known_matches:
            return self._known_matches[sentence.tokens], True
        kept = [self._kept.sentences[place] for place in self._kept.near(sentence)]
        changes = [self.changes[place] for place in self._wrong.near(sentence)]
        matches = [SentenceMatch(one, how, sentence.text) for one in changes if (how := _relation(sentence, one, kept))]
        nearest = [*kept, *(change.wrong for change in changes)]
        return matches, bool(matches) or any(_related(sentence, one) for one in nearest)


def _relation(sentence: Tokenized, change: Change, kept: Sequence[Tokenized]) -> Relation | None:
    """`kept` are the nearest of the article's unchanged sentences. `sentence` may be repeating one of them instead."""
    wrong, right = change.wrong, change.right
    shared, likeness = sentence.terms & wrong.terms, _likeness(sentence, wrong)
    closer = [one for one in kept if _likeness(sentence, one) > likeness]
    words = shared - wrong.figures
    nearly_all = len(shared) >= max(_NEARLY_ALL * len(wrong.terms), 2)

    right_figures = right.figures - wrong.figures if right else frozenset()
    if right_figures and right_figures <= sentence.figures and words:
        return "corrects"
    figures = sentence.figures & change.wrong_figures
    if figures and not any(figures <= one.figures for one in closer):
        telling = any(sum(map(str.isdigit, figure)) >= _TELLING_DIGITS for figure in figures)
        if nearly_all or (telling and words):
            return "quotes"
        return "repeats" if telling or words or len(figures) > 1 else "touches"

    has_wrong_names = change.wrong_names and change.wrong_names <= set(sentence.tokens)
    if right and has_wrong_names and _leaning(sentence, wrong, right) > 0:
        return "quotes" if nearly_all else "repeats"
    if len(words) < 2 or any(shared <= one.terms for one in closer):
        return None
    # If only a figure was wrong, the words around it mislead nobody, unless they spell the figure out before its unit.
    if right and change.wrong_figures and (wrong.stems - wrong.figures) <= right.stems:
        units = {after[:5] for figure, after in pairwise(wrong.tokens) if figure in wrong.figures}
        return "touches" if not sentence.figures and units & sentence.terms and _related(sentence, wrong) else None
    if not _related(sentence, wrong):
        repeats_kept = any(_related(sentence, one) for one in closer)
        return "touches" if _related(sentence, wrong, _FAINT) and not repeats_kept else None
    if right is None:
        return "quotes" if nearly_all else "repeats"
    if change.reversal:
        repeats = change.reversal.is_repeated_by(sentence.text)
    elif (leaning := _leaning(sentence, wrong, right)) > 0:
        repeats = True
    else:
        repeats = False if leaning < 0 and _related(sentence, right, _NEARLY_ALL) else None
    if repeats is None:
        # The sentence may repeat only the part that both versions have in common.
        return None if sentence.terms <= wrong.terms & right.terms else "touches"
    return ("quotes" if nearly_all else "repeats") if repeats else "corrects"


def _leaning(sentence: Tokenized, wrong: Tokenized, right: Tokenized) -> float:
    """Positive if `sentence` is closer to the wrong version, and negative if it is closer to the right one."""
    features: list[frozenset[object]] = [one.stems for one in (sentence, wrong, right)]
    if wrong.stems == right.stems:
        features = [frozenset(pairwise(one.tokens)) for one in (sentence, wrong, right)]
    given, wrongs, rights = features
    # If one version only lacks some words of the other, a reply follows it unless it has at least half of those words.
    # That is why the version with no words of its own gets a share just under a half.
    wrong_share, right_share = (
        len(given & own) / len(own) if own else 0.49 for own in (wrongs - rights, rights - wrongs)
    )
    return wrong_share - right_share


def _names(sentence: Tokenized) -> frozenset[str]:
    """The tokens of the capitalised words. The first word is left out, since it always has a capital."""
    capitalised = (word for word in re.findall(r"[^\W\d_]{2,}", sentence.text)[1:] if word != word.lower())
    return frozenset(token for word in capitalised for token in search_words(word))


def _successor(wrong: Tokenized, added: _Index) -> Tokenized | None:
    """The added sentence that replaced `wrong`, if there is one."""
    # A table row such as "UK: £5" has no term but its figure, so if none shares a term, the first 50 are tried.
    near = [added.sentences[place] for place in added.near(wrong)] or added.sentences[:50]
    best = max(near, key=lambda one: len(one.stems & wrong.stems) / len(one.stems | wrong.stems), default=None)
    return best if best and len(best.stems & wrong.stems) >= _RELATED * min(len(best.stems), len(wrong.stems)) else None


def _related(one: Tokenized, other: Tokenized, share: float = _RELATED) -> bool:
    return len(one.terms & other.terms) >= max(share * min(len(one.terms), len(other.terms)), 2)


def _likeness(one: Tokenized, other: Tokenized) -> float:
    return len(one.terms & other.terms) / (len(one.terms | other.terms) or 1)


def _pieces(text: str) -> list[str]:
    """The text's sentences, without list numbers, which all change when a step is added."""
    return [piece.strip() for piece in split_sentences(_LIST_MARK.sub("", text))]


def _split(text: str) -> Iterator[Tokenized]:
    return (sentence for sentence in map(_tokenize, _pieces(text)) if sentence.tokens)


def _tokenize(text: str) -> Tokenized:
    tokens: list[str] = []
    for place, part in enumerate(_FIGURE_OR_SIGN.split(normalize("NFKC", text))):
        tokens += [_plain_figure(part)] if place % 2 else search_words(part)
    figures = frozenset(token for token in tokens if token[0].isdigit())
    stems = figures | {token[:5] for token in tokens if token not in figures}
    terms = figures | {stem for stem in stems if len(stem) > 3 or (stem.isalpha() and not stem.isascii())}
    return Tokenized(text, tuple(tokens), stems, figures, terms)


def _plain_figure(figure: str) -> str:
    """Gives one spelling to 1,000 and 1.000, to 12,95 and 12.95, and to 5 and 5.00."""
    return re.sub(r"[.,](?=\d{3}(?!\d))", "", figure).replace(",", ".").removesuffix(".00")
