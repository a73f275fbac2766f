"""The facts of a conversation that must outlive its window, found without a model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypedDict

from ticket_agent.assistant.checks.contacts import split_contacts
from ticket_agent.assistant.checks.parsing import fold, phrase
from ticket_agent.assistant.checks.units import CURRENCIES
from ticket_agent.assistant.drafting.excerpts import beginning, size
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.masking import mask
from ticket_agent.base.text.sentences import sentences_of
from ticket_agent.base.text.words import search_words

Speaker = Literal["customer", "support"]
Kind = Literal["opening", "reference", "promise", "detail"]
# Of each kind, the first third stays for good and the rest makes way for newer ones.
MOST: dict[Kind, int] = {"opening": 1, "reference": 15, "promise": 9, "detail": 9}
# In bytes.
LONGEST_FACT, LONGEST_OPENING = 180, 320

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_MONEY = "|".join(CURRENCIES)
_AMOUNT = re.compile(rf"(?<![a-z])(?:{_MONEY}) ?\d|\d ?(?:{_MONEY})(?![a-z])")
_REFERENCES = ("reference", "code")


class Fact(TypedDict):
    kind: Kind
    by: Speaker
    # As it was said.
    text: str
    # What makes it new: an order number counts once, however often it is repeated.
    key: str


def with_facts_of(known: Sequence[Fact], said: Iterable[tuple[Speaker, str]]) -> list[Fact]:
    facts = list(known)
    for speaker, text in said:
        for fact in _facts_in(speaker, mask(text)):
            alike = [one for one in facts if one["kind"] == fact["kind"]]
            if any(one["key"] == fact["key"] for one in alike):
                continue
            if len(alike) == MOST[fact["kind"]]:
                facts.remove(alike[len(alike) // 3])
            facts.append(fact)
    return facts


def best_first(facts: Sequence[Fact], question: str) -> list[Fact]:
    """For a prompt that has room for only some: the opening, then of each kind in turn the most telling."""
    asked = {
        word for word in search_words(question[:2000]) if len(word) > 3 or not word.isalpha() or not word.isascii()
    }
    ranked: list[tuple[int, Fact]] = []
    for kind in MOST:
        alike = [fact for fact in facts if fact["kind"] == kind]
        later = sorted(alike[:0:-1], key=lambda fact: -len(asked.intersection(search_words(fact["text"]))))
        ranked += enumerate([*alike[:1], *later])
    return [fact for _, fact in sorted(ranked, key=lambda pair: pair[0])]


def gist_of(text: str, room: int) -> str:
    """A short message as it is. Of a long one, what it asks and the order numbers that it names."""
    if size(whole := " ".join(text.split())) <= room:
        return whole
    gist = beginning(" ".join(sentences_of(text)), room * 3 // 4)
    named = (contact.words for contact in split_contacts(whole)[0] if contact.kind in _REFERENCES)
    missing = ", ".join(dict.fromkeys(words for words in named if words not in gist))
    return beginning(f"{gist} ({missing})" if missing else gist, room)


def _facts_in(speaker: Speaker, text: str) -> Iterator[Fact]:
    if speaker == "customer":
        opening = gist_of(text, LONGEST_OPENING)
        if sentences_of(opening):
            yield Fact(kind="opening", by=speaker, text=opening, key="")
    language = (detect_language(text) or "en") if speaker == "support" else ""
    for sentence in _SENTENCE_END.split(text):
        folded = fold(sentence)
        contacts, _ = split_contacts(sentence)
        for contact in contacts:
            # Support's links and phone numbers are in the articles.
            if speaker == "customer" or contact.kind in _REFERENCES:
                kind: Kind = "reference" if contact.kind in _REFERENCES else "detail"
                yield Fact(kind=kind, by=speaker, text=_around(contact.words, sentence), key=contact.key[:100])
        whole = beginning(sentence.strip(), LONGEST_FACT)
        if speaker == "customer" and _AMOUNT.search(folded):
            yield Fact(kind="detail", by=speaker, text=whole, key=fold(whole)[:100])
        elif speaker == "support" and _is_promise(folded, language):
            yield Fact(kind="promise", by=speaker, text=whole, key=fold(whole)[:100])


def _is_promise(folded: str, language: str) -> bool:
    return any(phrase(language, name).search(folded) for name in ("i_will", "we_will", "i_did", "was_done"))


def _around(words: str, sentence: str) -> str:
    sentence = sentence.strip()
    if words in (head := beginning(sentence, LONGEST_FACT)):
        return head
    return beginning("…" + sentence[max(sentence.find(words) - 30, 0) :], LONGEST_FACT)


class Summary(TypedDict):
    facts: list[Fact]
    # The id of the last message that the facts cover.
    facts_through: int
    # The chat model's account, and the id of the last message in it.
    text: str
    text_through: int


EMPTY_SUMMARY = Summary(facts=[], facts_through=0, text="", text_through=0)


def with_messages(summary: Summary, messages: Sequence[tuple[int, Speaker, str]]) -> Summary:
    new = [message for message in messages if message[0] > summary["facts_through"]]
    if not new:
        return summary
    facts = with_facts_of(summary["facts"], ((speaker, text) for _, speaker, text in new))
    return {**summary, "facts": facts, "facts_through": new[-1][0]}
