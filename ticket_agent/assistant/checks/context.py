"""What every check is given: the parsed draft, its sources, the customer's text and the guidance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ticket_agent.assistant.checks.parsing import ParsedSentence, ParsedText, fold, parse, stems
from ticket_agent.assistant.drafting.request import CustomerRecord
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.masking import mask
from ticket_agent.storage.types import Finding

# Wording that the guidance puts in quotation marks is meant for customers. The rest of it may be internal.
QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')


@dataclass(frozen=True)
class CheckContext:
    draft: ParsedText
    # The sources that the draft cites, by citation number.
    sources: dict[int, ParsedText]
    customer_text: str
    guidance: ParsedText
    # The cited look-ups and past actions.
    records: Sequence[CustomerRecord] = ()

    @property
    def language(self) -> str:
        return self.draft.language

    @property
    def stems_per_word(self) -> int:
        """The number of stems that count as one word. In Chinese, each character is a stem."""
        return 2 if self.language == "zh" else 1

    @cached_property
    def source_sentences(self) -> list[ParsedSentence]:
        return [sentence for source in self.sources.values() for sentence in source.sentences]

    @cached_property
    def source_stems(self) -> frozenset[str]:
        return frozenset().union(*(source.stems for source in self.sources.values()))

    @cached_property
    def source_actions(self) -> frozenset[str]:
        return frozenset().union(*(source.actions for source in self.sources.values()))

    @cached_property
    def customer_folded(self) -> str:
        return fold(self.customer_text)

    @cached_property
    def customer_stems(self) -> frozenset[str]:
        return stems(self.customer_folded, self.language)

    @cached_property
    def own_sentences(self) -> list[ParsedSentence]:
        """The draft's sentences that are not copied word for word from a source."""
        quoted = {sentence.folded for sentence in self.source_sentences}
        return [sentence for sentence in self.draft.sentences if sentence.folded not in quoted]


@lru_cache(maxsize=4096)
def parse_cached(text: str, labelled: str | None) -> ParsedText:
    """Parses an article or the guidance. The detected language beats the label, which is often just a default."""
    return parse(text, detect_language(text) or (labelled or "en").partition("-")[0])


def finding(check: str, message: str, words: str = "") -> Finding:
    """Builds a finding, with `{}` in the message replaced by the words, shortened and masked for prompts and lists."""
    masked = mask(words)
    shown = masked if len(masked) <= 80 else f"{masked[:79]}…"
    return Finding(check=check, message=message.replace("{}", f"“{shown}”"), words=words)
