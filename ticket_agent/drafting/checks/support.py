"""A valid citation proves nothing: the cited article must also say what the draft says.

These checks compare words, so they see less in a translation than in a draft in the article's own language.
"""

from collections.abc import Iterator

from ticket_agent.drafting.checks.case import Case, finding
from ticket_agent.drafting.checks.reading import Clause, Sentence
from ticket_agent.drafting.draft import Finding
from ticket_agent.text.language import detect_language

_UNSUPPORTED = "No cited article says {}."
# Words of its own that a sentence may have however well the rest is supported, and that a courtesy may have.
_MOST_NEW_WORDS = 4
_CHARACTERS_A_WORD = 2


def check_support(case: Case) -> Iterator[Finding]:
    foreign = {number for number, source in case.sources.items() if source.language != case.language}
    translated = {sentence.paragraph for sentence in case.draft.sentences if foreign.intersection(sentence.cites)}
    for sentence in case.own_sentences:
        if sentence.paragraph in translated or _is_signature(sentence, case):
            continue
        if not _is_supported(sentence, case):
            yield finding("support", _UNSUPPORTED, sentence.text)
        elif any(_is_reversed(clause, sentence, case) for clause in sentence.clauses):
            yield finding("support", "{} seems to say the opposite of the article.", sentence.text)
    if translated:
        yield from _check_translation(case, [s for s in case.draft.sentences if s.paragraph in translated])
    elif not _says_something(case):
        yield finding("support", "The draft does not pass on anything from the article that it cites.")
    elif 1 not in case.sources and len(case.draft.stems & case.customer_stems) < _word(case):
        yield finding("support", "The draft uses neither the best article nor a word of the question.")


def _word(case: Case) -> int:
    return _CHARACTERS_A_WORD if case.language == "zh" else 1


def _is_signature(sentence: Sentence, case: Case) -> bool:
    """The team's name as the guidance has it, on the last line."""
    is_name = len(sentence.stems) <= 3 * _word(case) and sentence.text[-1:].isalpha()
    return is_name and sentence is case.draft.sentences[-1] and sentence.stems <= case.guidance.stems


def _is_supported(sentence: Sentence, case: Case) -> bool:
    """Half of its words are a source's. The customer's words count half, so that they cannot carry a claim alone."""
    word = _word(case)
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


def _is_reversed(clause: Clause, sentence: Sentence, case: Case) -> bool:
    """Wherever a source uses the clause's words, it has a "not" that the clause lacks, or the other way round."""
    known = clause.stems & case.source_stems
    if clause.is_courtesy or not known:
        return False
    # A title, which is the first sentence, names a subject and takes no side.
    body = [other for source in case.sources.values() for line in source.sentences[1:] for other in line.clauses]
    if clause.is_conditional:
        # "If we do not accept your claim" for "once a claim is accepted".
        alike = [other for other in body if 2 * len(clause.stems & other.stems) >= len(clause.stems)]
        conditions = [other for other in alike if other.is_conditional]
        return clause.is_negated and bool(conditions) and not any(other.is_negated for other in alike)
    if len(known) < 2 * _word(case):
        return False
    stated = [other for other in body if not other.is_conditional]
    most = max((len(known & other.stems) for other in stated), default=0)
    if 4 * most < 3 * len(known):
        affirmed = frozenset().union(*(other.stems for other in body if not other.is_negated or other.is_conditional))
        only_denied = frozenset().union(*(other.stems for other in stated)) - affirmed
        return not clause.is_negated and 2 * len(known & only_denied) > max(len(known), 2 * _word(case))
    nearest = [other for other in stated if len(known & other.stems) == most]
    agreeing = [other for other in nearest if other.is_negated == clause.is_negated]
    if clause.is_negated and not sentence.is_conditional and len(agreeing) < len(nearest):
        # "No express shipping to Canada" does not carry "no shipping to Canada".
        return not any(other.stems <= clause.stems for other in agreeing)
    return not agreeing


def _says_something(case: Case) -> bool:
    statements = [s for s in case.draft.sentences if not s.folded.endswith("?") or s not in case.own_sentences]
    said = {stem for s in statements for clause in s.clauses if not clause.is_courtesy for stem in clause.stems}
    has_fact = any(sentence.quantities or sentence.contacts for sentence in statements)
    return has_fact or len(said & case.source_stems) >= min(2 * _word(case), len(case.source_stems))


def _check_translation(case: Case, sentences: list[Sentence]) -> Iterator[Finding]:
    last_cited = max(n for n, sentence in enumerate(sentences) if sentence.cites)
    for sentence in sentences[last_cited + 1 :]:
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
    stems = frozenset().union(*(sentence.stems for sentence in claims))
    # Figures and contacts were found in a source by their own checks, and names stay as they are in a translation.
    anchored = any(s.contacts or any(quantity.unit for quantity in s.quantities) for s in claims)
    if not (anchored or len(stems & case.source_stems) >= 2 or len(stems & case.customer_stems) >= 2 * _word(case) - 1):
        yield finding("support", "The draft has nothing in common with the question or with the article it cites.")
    elif len(claims) > len(case.source_sentences) + 2:
        yield finding("support", "The draft says much more than the article that it translates.")
