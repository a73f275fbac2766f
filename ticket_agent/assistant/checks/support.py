"""A valid citation proves nothing: the cited article must also say what the draft says.

These checks compare words, so they see less in a translation than in a draft in the article's own language.
"""

import re
from collections.abc import Iterator

from ticket_agent.assistant.checks.case import Case, finding
from ticket_agent.assistant.checks.parsing import Sentence, stems
from ticket_agent.assistant.checks.reversal import is_reversed
from ticket_agent.base.text.language import detect_language
from ticket_agent.storage.values.drafts import Finding

_UNSUPPORTED = "No cited article says {}."
# Words of its own that a sentence may have however well the rest is supported, and that a courtesy may have.
_MOST_NEW_WORDS = 4
_NAME = re.compile(r"(?<=[a-z,] )(?<!including )(?<!such as )[A-Z][a-z]\w+")


def check_support(case: Case) -> Iterator[Finding]:
    foreign = {number for number, source in case.sources.items() if source.language != case.language}
    translated = {sentence.paragraph for sentence in case.draft.sentences if foreign.intersection(sentence.cites)}
    for sentence in case.own_sentences:
        if sentence.paragraph in translated or _is_signature(sentence, case):
            continue
        if not _is_supported(sentence, case):
            yield finding("support", _UNSUPPORTED, sentence.text)
        elif name := _unknown_name(sentence, case):
            yield finding("support", "No cited article names {}.", name)
        elif is_reversed(sentence, case):
            yield finding("support", "{} seems to say the opposite of the article.", sentence.text)
    if translated:
        yield from _check_translation(case, [s for s in case.draft.sentences if s.paragraph in translated])
    elif not _says_something(case):
        yield finding("support", "The draft does not pass on anything from the article that it cites.")
    elif 1 not in case.sources and not case.records and len(case.draft.stems & case.customer_stems) < case.word:
        yield finding("support", "The draft uses neither the best article nor a word of the question.")


def _is_signature(sentence: Sentence, case: Case) -> bool:
    """The team's name as the guidance has it, on the last line."""
    is_name = len(sentence.stems) <= 3 * case.word and sentence.text[-1:].isalpha()
    return is_name and sentence is case.draft.sentences[-1] and sentence.stems <= case.guidance.stems


def _is_supported(sentence: Sentence, case: Case) -> bool:
    """Half of its words are a source's. The customer's words count half, so that they cannot carry a claim alone."""
    if not (sentence.stems or sentence.quantities or sentence.contacts or any(c.is_courtesy for c in sentence.clauses)):
        # "You can keep both" has no word to look up. "Yes, you can" and "Here is how:" need none.
        return sentence.folded.endswith(":") or all(len(clause.folded.split()) < 4 for clause in sentence.clauses)
    word = case.word
    claim: set[str] = set()
    for clause in sentence.clauses:
        new = clause.stems - case.source_stems
        if clause.is_courtesy:
            if len(new - case.customer_stems - case.guidance.stems) > (_MOST_NEW_WORDS + 1) * word:
                return False
            continue
        if len(new - case.customer_stems) >= 2 * word and len(new) >= 3 * word and 3 * len(new) > 2 * len(clause.stems):
            return False
        claim |= clause.stems
    new = frozenset(claim - case.source_stems)
    if not new or (len(new) <= word and any(clause.is_courtesy for clause in sentence.clauses)):
        return True
    invented = new - case.customer_stems
    return new != claim and len(invented) <= _MOST_NEW_WORDS * word and len(new) + len(invented) <= len(claim)


def _unknown_name(sentence: Sentence, case: Case) -> str | None:
    """As in "we ship to Japan" or "we accept Klarna". German gives every noun a capital, so it cannot be told there."""
    claims = [c for c in sentence.clauses if not (c.is_courtesy or c.is_negated or c.is_conditional)]
    for name in _NAME.findall(sentence.text) if case.language != "de" else []:
        new = stems(name.lower(), case.language) - case.source_stems - case.guidance.stems
        if any(new & clause.stems for clause in claims):
            return str(name)
    return None


def _says_something(case: Case) -> bool:
    statements = [s for s in case.draft.sentences if not s.folded.endswith("?") or s not in case.own_sentences]
    said = {stem for s in statements for clause in s.clauses if not clause.is_courtesy for stem in clause.stems}
    has_fact = any(sentence.quantities or sentence.contacts for sentence in statements)
    return has_fact or len(said & case.source_stems) >= min(2 * case.word, len(case.source_stems))


def _check_translation(case: Case, sentences: list[Sentence]) -> Iterator[Finding]:
    last_cited = max(n for n, sentence in enumerate(sentences) if sentence.cites)
    introduces_a_list = sentences[last_cited].folded.endswith(":")
    for sentence in [] if introduces_a_list else sentences[last_cited + 1 :]:
        if not sentence.is_courtesy and not sentence.quantities and not sentence.contacts:
            yield finding("support", "{} cites no article.", sentence.text)
    untranslated = {source.language for source in case.sources.values()} - {case.language}
    for sentence in sentences:
        # The other checks read every sentence in the draft's language, and would miss a promise in this one.
        if (
            len(sentence.stems) > 1
            and detect_language(sentence.text) in untranslated
            and not _is_signature(sentence, case)
        ):
            yield finding("language", "{} is not in the customer's language.", sentence.text)
    claims = [sentence for sentence in sentences if not sentence.is_courtesy]
    said = frozenset().union(*(sentence.stems for sentence in claims))
    # Figures and contacts were found in a source by their own checks, and names stay as they are in a translation.
    anchored = any(s.contacts or any(quantity.unit for quantity in s.quantities) for s in claims)
    if not (anchored or len(said & case.source_stems) >= 2 or len(said & case.customer_stems) >= 2 * case.word - 1):
        yield finding("support", "The draft has nothing in common with the question or with the article it cites.")
    elif len(claims) > len(case.source_sentences) + 2:
        yield finding("support", "The draft says much more than the article that it translates.")
