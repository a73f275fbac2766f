"""Checks that the cited articles say what the draft says, and not its opposite. A citation alone proves nothing.

These checks compare words, so they catch less in a translation than in a draft in the article's own language.
"""

import re
from collections.abc import Iterator

from ticket_agent.assistant.checks.parsing import CheckContext, Clause, ParsedSentence, finding, stems
from ticket_agent.base.text.language import detect_language
from ticket_agent.storage.types import Finding

_UNSUPPORTED = "No cited article says {}."
# The most words that a sentence may add to the sources, however well the rest is supported. A courtesy gets one more.
_MOST_NEW_WORDS = 4
_NAME = re.compile(r"(?<=[a-z,] )(?<!including )(?<!such as )[A-Z][a-z]\w+")
_EARLIER, _LATER = re.compile(r"\b(?:until|before)\b|前$"), re.compile(r"\bafter\b|后$")


def check_support(context: CheckContext) -> Iterator[Finding]:
    foreign = {number for number, source in context.sources.items() if source.language != context.language}
    translated = {sentence.paragraph for sentence in context.draft.sentences if foreign.intersection(sentence.cites)}
    for sentence in context.own_sentences:
        if sentence.paragraph in translated or _is_signature(sentence, context):
            continue
        if not _is_supported(sentence, context):
            yield finding("support", _UNSUPPORTED, sentence.text)
        elif name := _unknown_name(sentence, context):
            yield finding("support", "No cited article names {}.", name)
        elif _is_reversed(sentence, context):
            yield finding("support", "{} seems to say the opposite of the article.", sentence.text)
    if translated:
        yield from _check_translation(context, [s for s in context.draft.sentences if s.paragraph in translated])
    elif not _says_something(context):
        yield finding("support", "The draft does not pass on anything from the article that it cites.")
    elif (
        1 not in context.sources
        and not context.records
        and len(context.draft.stems & context.customer_stems) < context.stems_per_word
    ):
        yield finding("support", "The draft uses neither the best article nor a word of the question.")


def _is_signature(sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether the sentence is the team's name from the guidance, on the draft's last line."""
    is_name = len(sentence.stems) <= 3 * context.stems_per_word and sentence.text[-1:].isalpha()
    return is_name and sentence is context.draft.sentences[-1] and sentence.stems <= context.guidance.stems


def _is_supported(sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether at least half of the sentence's words are in a source. A word of the customer's counts as half."""
    if not (sentence.stems or sentence.quantities or sentence.contacts or any(c.is_courtesy for c in sentence.clauses)):
        # These have only stop words. "Yes, you can" and "Here is how:" pass, but "You can keep both" makes a claim.
        return sentence.folded.endswith(":") or all(len(clause.folded.split()) < 4 for clause in sentence.clauses)
    word = context.stems_per_word
    claim: set[str] = set()
    for clause in sentence.clauses:
        new = clause.stems - context.source_stems
        if clause.is_courtesy:
            if len(new - context.customer_stems - context.guidance.stems) > (_MOST_NEW_WORDS + 1) * word:
                return False
            continue
        if (
            len(new - context.customer_stems) >= 2 * word
            and len(new) >= 3 * word
            and 3 * len(new) > 2 * len(clause.stems)
        ):
            return False
        claim |= clause.stems
    new = frozenset(claim - context.source_stems)
    if not new or (len(new) <= word and any(clause.is_courtesy for clause in sentence.clauses)):
        return True
    invented = new - context.customer_stems
    return new != claim and len(invented) <= _MOST_NEW_WORDS * word and len(new) + len(invented) <= len(claim)


def _unknown_name(sentence: ParsedSentence, context: CheckContext) -> str | None:
    """Finds a name that no source has, as in "we ship to Japan". German is skipped, as it capitalises every noun."""
    claims = [c for c in sentence.clauses if not (c.is_courtesy or c.is_negated or c.is_conditional)]
    for name in _NAME.findall(sentence.text) if context.language != "de" else []:
        new = stems(name.lower(), context.language) - context.source_stems - context.guidance.stems
        if any(new & clause.stems for clause in claims):
            return str(name)
    return None


def _says_something(context: CheckContext) -> bool:
    statements = [s for s in context.draft.sentences if not s.folded.endswith("?") or s not in context.own_sentences]
    used = {stem for s in statements for clause in s.clauses if not clause.is_courtesy for stem in clause.stems}
    has_fact = any(sentence.quantities or sentence.contacts for sentence in statements)
    return has_fact or len(used & context.source_stems) >= min(2 * context.stems_per_word, len(context.source_stems))


def _check_translation(context: CheckContext, sentences: list[ParsedSentence]) -> Iterator[Finding]:
    last_cited = max(n for n, sentence in enumerate(sentences) if sentence.cites)
    introduces_a_list = sentences[last_cited].folded.endswith(":")
    for sentence in [] if introduces_a_list else sentences[last_cited + 1 :]:
        if not sentence.is_courtesy and not sentence.quantities and not sentence.contacts:
            yield finding("support", "{} cites no article.", sentence.text)
    untranslated = {source.language for source in context.sources.values()} - {context.language}
    for sentence in sentences:
        # The other checks assume the draft's language, so they would miss a promise in an untranslated sentence.
        if (
            len(sentence.stems) > 1
            and detect_language(sentence.text) in untranslated
            and not _is_signature(sentence, context)
        ):
            yield finding("language", "{} is not in the customer's language.", sentence.text)
    claims = [sentence for sentence in sentences if not sentence.is_courtesy]
    used = frozenset().union(*(sentence.stems for sentence in claims))
    # Figures and contacts tie a translation to its source, where their own checks found them. So do unchanged names.
    anchored = any(s.contacts or any(quantity.unit for quantity in s.quantities) for s in claims)
    if not (
        anchored
        or len(used & context.source_stems) >= 2
        or len(used & context.customer_stems) >= 2 * context.stems_per_word - 1
    ):
        yield finding("support", "The draft has nothing in common with the question or with the article it cites.")
    elif len(claims) > len(context.source_sentences) + 2:
        yield finding("support", "The draft says much more than the article that it translates.")


def _is_reversed(sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether the sentence uses an article's words to say the opposite."""
    # Skip each source's first sentence. It is the title, which names a subject but asserts nothing.
    stated = [clause for source in context.sources.values() for line in source.sentences[1:] for clause in line.clauses]
    for clause in sentence.clauses:
        if clause.is_courtesy or not clause.stems & context.source_stems:
            continue
        if _swaps_before_and_after(clause, stated):
            return True
        if clause.is_conditional:
            if _negates_a_condition(clause, stated):
                return True
        elif _affirms_what_is_denied(clause, stated, context) or _disagrees_with_nearest(
            clause, sentence, stated, context
        ):
            return True
    return False


def _nearest(clause: Clause, stated: list[Clause]) -> list[Clause]:
    """Returns the source clauses that share the most words with the draft's clause."""
    most = max((len(clause.stems & other.stems) for other in stated), default=0)
    return [other for other in stated if most and len(clause.stems & other.stems) == most]


def _swaps_before_and_after(clause: Clause, stated: list[Clause]) -> bool:
    for used, opposite in ((_EARLIER, _LATER), (_LATER, _EARLIER)):
        if used.search(clause.folded) and not clause.is_negated:
            nearest = [
                other
                for other in _nearest(clause, stated)
                if 4 * len(clause.stems & other.stems) > 3 * len(clause.stems)
            ]
            if nearest and all(opposite.search(other.folded) and not used.search(other.folded) for other in nearest):
                return True
    return False


def _negates_a_condition(clause: Clause, stated: list[Clause]) -> bool:
    """Detects "if we do not accept your claim" where the source says "once a claim is accepted"."""
    alike = [other for other in stated if 2 * len(clause.stems & other.stems) >= len(clause.stems)]
    return clause.is_negated and any(o.is_conditional for o in alike) and not any(o.is_negated for o in alike)


def _affirms_what_is_denied(clause: Clause, stated: list[Clause], context: CheckContext) -> bool:
    """Detects "we take pre-orders" where the source has that word only after a negation."""
    if clause.is_negated:
        return False
    denials = [other for other in stated if other.denied and not other.is_conditional]
    for denial in denials:
        # The clause is "engraved items cannot be exchanged" without its "not", and no source clause affirms that.
        contained = len(denial.stems) > 2 * context.stems_per_word and denial.stems <= clause.stems
        if contained and not any(denial.stems <= other.stems for other in stated if not other.is_negated):
            return True
    affirmed = frozenset().union(
        *(other.stems if other.is_conditional else other.stems - other.denied for other in stated)
    )
    only_denied = frozenset().union(*(other.denied for other in stated)) - affirmed
    return len(clause.stems & only_denied) >= 2 * context.stems_per_word - 1


def _disagrees_with_nearest(
    clause: Clause, sentence: ParsedSentence, stated: list[Clause], context: CheckContext
) -> bool:
    known = clause.stems & context.source_stems
    nearest = _nearest(clause, [other for other in stated if not other.is_conditional])
    if len(known) < 2 * context.stems_per_word or not nearest or 4 * len(known & nearest[0].stems) < 3 * len(known):
        return False
    if clause.denied and clause.denied.isdisjoint(known):
        # "As store credit rather than cash" denies nothing that the article mentions.
        return False
    agreeing = [other for other in nearest if other.is_negated == clause.is_negated]
    if clause.is_negated and not sentence.is_conditional and len(agreeing) < len(nearest):
        # "No express shipping to Canada" does not support "no shipping to Canada".
        return not any(other.stems <= clause.stems for other in agreeing)
    return not agreeing
