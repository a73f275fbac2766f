"""Cutting text into words and sentences in any script, for search and for comparing texts."""

import re
from collections.abc import Iterator

from ticket_agent.base.text.normalization import normalize, without_accents

# Scripts written without spaces: Thai, kana and Han.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
# A tsvector holds at most 1 MB. Cutting long words helps to keep a ticket's tsvector below that.
LONGEST_WORD = 24


def search_words(text: str, *, singles: bool = False) -> Iterator[str]:
    """Yields words without case or accents. Unspaced scripts give pairs, and with `singles` each character too."""
    plain = normalize("NFC", without_accents(text)).casefold()
    for unspaced, word in RUNS.findall(plain):
        if word:
            yield word[:LONGEST_WORD]
            continue
        if singles or len(unspaced) == 1:
            yield from unspaced
        yield from (unspaced[at : at + 2] for at in range(len(unspaced) - 1))


# Matches the empty place after each sentence, so that the pieces add up to the whole text.
SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？\n])")


def split_sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text) if sentence]
