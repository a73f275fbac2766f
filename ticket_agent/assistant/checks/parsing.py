"""Parses a draft and its sources into the sentences, clauses, stems and figures that every check is given."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from py_rust_stemmers import SnowballStemmer

from ticket_agent.assistant.checks.contacts import Contact, split_contacts
from ticket_agent.assistant.checks.phrasebook import ACTIONS, PHRASEBOOKS
from ticket_agent.assistant.checks.quantities import Quantity, find_quantities
from ticket_agent.assistant.drafting.citations import cited_numbers, without_citations
from ticket_agent.assistant.drafting.request import CustomerRecord
from ticket_agent.base.text.language import HAN, detect_language
from ticket_agent.base.text.masking import mask
from ticket_agent.base.text.normalization import normalize
from ticket_agent.storage.types import Finding

# Maps typographic marks to ASCII, and the traditional Chinese characters that the checks look for to simplified ones.
_PLAIN = str.maketrans(
    "們為幫給經會將這馬現剛請後時對發處轉過補賬帳級換貨還錢費優賠償贈個週鐘兩萬點號禮幣歐鎊郵運單訂團隊員專謝問題無沒別"
    "聯繫覆復進調實辦刪詢準審遺諒隨親愛興樂戶碼內’‘‑‐−",
    "们为帮给经会将这马现刚请后时对发处转过补账账级换货还钱费优赔偿赠个周钟两万点号礼币欧镑邮运单订团队员专谢问题无没别"
    "联系复复进调实办删询准审遗谅随亲爱兴乐户码内''---",
)
_LIST_MARK = re.compile(r"^\s*(?:[-*•·]\s|\(?\d{1,2}(?:[.)]\s|[、）])|\d\.(?=[^\d\s]))\s*")
# A citation belongs to the sentence before it, on whichever side of the full stop it stands.
_SENTENCE_END = re.compile(
    r"(?:(?<!\b[a-zA-Z]\.[a-zA-Z])(?<!\b(?:No|Nr|no|St|Mr|Ms|Dr))(?<!\b\d)(?<!\b\d\d)\."
    r"|(?<=\d)\.(?! [JFMASOND][a-zä]+\b)|[!?])(?: ?\[\d+\])*(?= (?!\[\d)|$)|[。！？](?: ?\[\d+\])*"
)
_CLAUSE_END = re.compile(
    r"[,;:!?。()—]+|\.(?: |$)| [-–] |\b(?:but|so|although|however|while|because)\b"
    r"|\b(?:and|or)(?= (?:we|you|i|it|they|your|never|do|don't|is|are|cannot|can|will)\b)"
)
_WORD = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]{{2,}}")
# Wording that the guidance puts in quotation marks is meant for customers. The rest of it may be internal.
QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_ACTIONS = {action: re.compile(pattern) for action, pattern in ACTIONS.items()}


@dataclass(frozen=True)
class Clause:
    folded: str
    # The stems of the words that carry meaning. In Chinese, each character is a stem.
    stems: frozenset[str]
    # The stems that follow a negation.
    denied: frozenset[str]
    is_courtesy: bool
    is_negated: bool
    is_conditional: bool


@dataclass(frozen=True)
class ParsedSentence:
    # The sentence as written but without its citations, and the same text after `fold`.
    text: str
    folded: str
    clauses: tuple[Clause, ...]
    stems: frozenset[str]
    quantities: tuple[Quantity, ...]
    contacts: tuple[Contact, ...]
    actions: frozenset[str]
    cites: tuple[int, ...]
    paragraph: int

    @property
    def is_negated(self) -> bool:
        return any(clause.is_negated for clause in self.clauses)

    @property
    def is_conditional(self) -> bool:
        return any(clause.is_conditional for clause in self.clauses)

    @property
    def is_courtesy(self) -> bool:
        return all(clause.is_courtesy or not clause.stems for clause in self.clauses)


@dataclass(frozen=True)
class ParsedText:
    language: str
    folded: str
    sentences: tuple[ParsedSentence, ...]
    stems: frozenset[str]
    quantities: frozenset[Quantity]
    contacts: frozenset[Contact]
    actions: frozenset[str]


def parse(text: str, language: str) -> ParsedText:
    sentences = [
        _parse_sentence(sentence, language, paragraph)
        for paragraph, block in enumerate(re.split(r"(?<![:：])\n\n+", text))
        for line in block.split("\n")
        for sentence in _sentences(_LIST_MARK.sub("", line))
    ]
    return ParsedText(
        language=language,
        folded="\n".join(sentence.folded for sentence in sentences),
        sentences=tuple(sentences),
        stems=frozenset().union(*(sentence.stems for sentence in sentences)),
        quantities=frozenset().union(*(sentence.quantities for sentence in sentences)),
        contacts=frozenset().union(*(sentence.contacts for sentence in sentences)),
        actions=frozenset().union(*(sentence.actions for sentence in sentences)),
    )


def fold(text: str) -> str:
    """Normalises text for matching: lower case, NFKC, plain punctuation and simplified Chinese."""
    return _plain(text).lower()


def stems(folded: str, language: str) -> frozenset[str]:
    return frozenset(_stem(word, language) for word in _WORD.findall(folded)) - _neutral(language)


def actions_in(folded: str) -> frozenset[str]:
    return frozenset(action for action, pattern in _ACTIONS.items() if pattern.search(folded))


@cache
def phrase(language: str, name: str) -> re.Pattern[str]:
    """Compiles one pattern of the language's phrasebook. For a language without a phrasebook, it matches nothing."""
    return re.compile(getattr(PHRASEBOOKS[language], name) if language in PHRASEBOOKS else "(?!)")


def _plain(text: str) -> str:
    return text if text.isascii() else normalize("NFKC", text).translate(_PLAIN)


def _sentences(line: str) -> list[str]:
    ends = [found.end() for found in _SENTENCE_END.finditer(line)]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return [part for part in parts if part]


def _parse_sentence(cited: str, language: str, paragraph: int) -> ParsedSentence:
    text = without_citations(cited)
    # Put a space before Chinese punctuation. NFKC makes it ASCII, which would then read as part of a preceding link.
    contacts, rest = split_contacts(_plain(re.sub("[，；：）（！？]", r" \g<0>", text)))
    rest = rest.lower()
    clauses = tuple(_clauses(rest, language))
    return ParsedSentence(
        text=text,
        folded=fold(text),
        clauses=clauses,
        stems=frozenset().union(*(clause.stems for clause in clauses)),
        quantities=tuple(find_quantities(rest, language)),
        contacts=tuple(contacts),
        actions=actions_in(rest),
        cites=tuple(cited_numbers(cited)),
        paragraph=paragraph,
    )


def _clauses(folded: str, language: str) -> Iterator[Clause]:
    earlier: frozenset[str] = frozenset()
    for part in filter(None, map(str.strip, _CLAUSE_END.split(folded))):
        own_stems = stems(part, language)
        negation = phrase(language, "negation").search(part)
        yield Clause(
            folded=part,
            # In "They work on gas, but not on induction", the second clause inherits the first clause's subject.
            stems=own_stems | earlier if part.startswith("not ") else own_stems,
            denied=stems(part[negation.end() :], language) if negation else frozenset(),
            is_courtesy=bool(phrase(language, "courtesy").search(part)),
            is_negated=bool(negation),
            is_conditional=bool(phrase(language, "condition").search(part)),
        )
        earlier = own_stems


@lru_cache(maxsize=20_000)
def _stem(word: str, language: str) -> str:
    stemmer = _stemmer(language)
    # Truncating joins words that Snowball leaves apart, such as "deliver" and "delivery".
    return (stemmer.stem_word(word) if stemmer else word)[:6]


@cache
def _stemmer(language: str) -> SnowballStemmer | None:
    name = PHRASEBOOKS[language].stemmer if language in PHRASEBOOKS else None
    return SnowballStemmer(name) if name else None


@cache
def _neutral(language: str) -> frozenset[str]:
    words = PHRASEBOOKS[language].neutral.split() if language in PHRASEBOOKS else []
    return frozenset(_stem(word, language) for word in words)


@dataclass(frozen=True)
class CheckContext:
    """What every check is given."""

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
