"""The summary that a thread keeps of messages too old for the prompt. Its size is bounded however long the ticket.

The facts, such as order numbers and promises, are extracted here without a model. A chat model writes the prose.
"""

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
# The most facts kept of each kind. The first third is kept for good, and the rest gives way to newer facts.
MOST_FACTS: dict[Kind, int] = {"opening": 1, "reference": 15, "promise": 9, "detail": 9}
LONGEST_FACT_BYTES, LONGEST_OPENING_BYTES = 180, 320

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_MONEY = "|".join(CURRENCIES)
_AMOUNT = re.compile(rf"(?<![a-z])(?:{_MONEY}) ?\d|\d ?(?:{_MONEY})(?![a-z])")
_REFERENCES = ("reference", "code")


class Fact(TypedDict):
    kind: Kind
    by: Speaker
    # The speaker's own words.
    text: str
    # Facts with the same kind and key are duplicates, so a repeated order number is kept once.
    key: str


class Summary(TypedDict):
    facts: list[Fact]
    # The id of the last message that the facts cover.
    facts_through: int
    # The chat model's prose summary, and the id of the last message that it covers.
    text: str
    text_through: int


EMPTY_SUMMARY = Summary(facts=[], facts_through=0, text="", text_through=0)


def with_messages(summary: Summary, messages: Sequence[tuple[int, Speaker, str]]) -> Summary:
    """Adds the facts of the messages that the summary does not cover yet. Each message starts with its id."""
    new = [message for message in messages if message[0] > summary["facts_through"]]
    if not new:
        return summary
    facts = with_facts_of(summary["facts"], ((speaker, text) for _, speaker, text in new))
    return {**summary, "facts": facts, "facts_through": new[-1][0]}


def with_facts_of(known: Sequence[Fact], messages: Iterable[tuple[Speaker, str]]) -> list[Fact]:
    facts = list(known)
    for speaker, text in messages:
        for fact in _facts_in(speaker, mask(text)):
            same_kind = [other for other in facts if other["kind"] == fact["kind"]]
            if any(other["key"] == fact["key"] for other in same_kind):
                continue
            if len(same_kind) == MOST_FACTS[fact["kind"]]:
                facts.remove(same_kind[len(same_kind) // 3])
            facts.append(fact)
    return facts


def best_first(facts: Sequence[Fact], question: str) -> list[Fact]:
    """Ranks facts by taking each kind in turn: its oldest fact first, then those that share most with the question."""
    asked = {
        word for word in search_words(question[:2000]) if len(word) > 3 or not word.isalpha() or not word.isascii()
    }
    ranked: list[tuple[int, Fact]] = []
    for kind in MOST_FACTS:
        same_kind = [fact for fact in facts if fact["kind"] == kind]
        later = sorted(same_kind[:0:-1], key=lambda fact: -len(asked.intersection(search_words(fact["text"]))))
        ranked += enumerate([*same_kind[:1], *later])
    return [fact for _, fact in sorted(ranked, key=lambda pair: pair[0])]


def gist_of(text: str, room: int) -> str:
    """Returns a short message whole. Of a long message, keeps the request and any order numbers that fit in `room`."""
    if size(whole := " ".join(text.split())) <= room:
        return whole
    gist = beginning(" ".join(sentences_of(text)), room * 3 // 4)
    named = (contact.words for contact in split_contacts(whole)[0] if contact.kind in _REFERENCES)
    missing = ", ".join(dict.fromkeys(words for words in named if words not in gist))
    return beginning(f"{gist} ({missing})" if missing else gist, room)


def _facts_in(speaker: Speaker, text: str) -> Iterator[Fact]:
    if speaker == "customer":
        opening = gist_of(text, LONGEST_OPENING_BYTES)
        if sentences_of(opening):
            yield Fact(kind="opening", by=speaker, text=opening, key="")
    language = (detect_language(text) or "en") if speaker == "support" else ""
    for sentence in _SENTENCE_END.split(text):
        folded = fold(sentence)
        contacts, _ = split_contacts(sentence)
        for contact in contacts:
            # Links and phone numbers that support gave are in the articles, so they need no remembering.
            if speaker == "customer" or contact.kind in _REFERENCES:
                kind: Kind = "reference" if contact.kind in _REFERENCES else "detail"
                yield Fact(kind=kind, by=speaker, text=_excerpt_around(contact.words, sentence), key=contact.key[:100])
        whole = beginning(sentence.strip(), LONGEST_FACT_BYTES)
        if speaker == "customer" and _AMOUNT.search(folded):
            yield Fact(kind="detail", by=speaker, text=whole, key=fold(whole)[:100])
        elif speaker == "support" and _is_promise(folded, language):
            yield Fact(kind="promise", by=speaker, text=whole, key=fold(whole)[:100])


def _is_promise(folded: str, language: str) -> bool:
    return any(phrase(language, name).search(folded) for name in ("i_will", "we_will", "i_did", "was_done"))


def _excerpt_around(words: str, sentence: str) -> str:
    sentence = sentence.strip()
    if words in (head := beginning(sentence, LONGEST_FACT_BYTES)):
        return head
    return beginning("…" + sentence[max(sentence.find(words) - 30, 0) :], LONGEST_FACT_BYTES)
