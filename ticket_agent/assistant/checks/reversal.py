"""Tells when a sentence uses an article's words to say the opposite."""

import re

from ticket_agent.assistant.checks.case import Case
from ticket_agent.assistant.checks.parsing import Clause, Sentence

_EARLIER, _LATER = re.compile(r"\b(?:until|before)\b|前$"), re.compile(r"\bafter\b|后$")


def is_reversed(sentence: Sentence, case: Case) -> bool:
    # A title, which is the first sentence, names a subject and takes no side.
    stated = [clause for source in case.sources.values() for line in source.sentences[1:] for clause in line.clauses]
    for clause in sentence.clauses:
        if clause.is_courtesy or not clause.stems & case.source_stems:
            continue
        if _swaps_before_and_after(clause, stated):
            return True
        if clause.is_conditional:
            if _negates_a_condition(clause, stated):
                return True
        elif _affirms_what_is_denied(clause, stated, case) or _disagrees_with_nearest(clause, sentence, stated, case):
            return True
    return False


def _nearest(clause: Clause, stated: list[Clause]) -> list[Clause]:
    """The clauses that share the most words with this one."""
    most = max((len(clause.stems & other.stems) for other in stated), default=0)
    return [other for other in stated if most and len(clause.stems & other.stems) == most]


def _swaps_before_and_after(clause: Clause, stated: list[Clause]) -> bool:
    for said, opposite in ((_EARLIER, _LATER), (_LATER, _EARLIER)):
        if said.search(clause.folded) and not clause.is_negated:
            nearest = [
                other
                for other in _nearest(clause, stated)
                if 4 * len(clause.stems & other.stems) > 3 * len(clause.stems)
            ]
            if nearest and all(opposite.search(other.folded) and not said.search(other.folded) for other in nearest):
                return True
    return False


def _negates_a_condition(clause: Clause, stated: list[Clause]) -> bool:
    """As in "if we do not accept your claim" for "once a claim is accepted"."""
    alike = [other for other in stated if 2 * len(clause.stems & other.stems) >= len(clause.stems)]
    return clause.is_negated and any(o.is_conditional for o in alike) and not any(o.is_negated for o in alike)


def _affirms_what_is_denied(clause: Clause, stated: list[Clause], case: Case) -> bool:
    """As in "we take pre-orders", where the article has that word only after a "not"."""
    if clause.is_negated:
        return False
    denials = [other for other in stated if other.denied and not other.is_conditional]
    for denial in denials:
        # All of "engraved items cannot be exchanged" but the "not", unless the article says that too.
        contained = len(denial.stems) > 2 * case.word and denial.stems <= clause.stems
        if contained and not any(denial.stems <= other.stems for other in stated if not other.is_negated):
            return True
    affirmed = frozenset().union(
        *(other.stems if other.is_conditional else other.stems - other.denied for other in stated)
    )
    only_denied = frozenset().union(*(other.denied for other in stated)) - affirmed
    return len(clause.stems & only_denied) >= 2 * case.word - 1


def _disagrees_with_nearest(clause: Clause, sentence: Sentence, stated: list[Clause], case: Case) -> bool:
    known = clause.stems & case.source_stems
    nearest = _nearest(clause, [other for other in stated if not other.is_conditional])
    if len(known) < 2 * case.word or not nearest or 4 * len(known & nearest[0].stems) < 3 * len(known):
        return False
    if clause.denied and clause.denied.isdisjoint(known):
        # "As store credit rather than cash" denies nothing that the article speaks of.
        return False
    agreeing = [other for other in nearest if other.is_negated == clause.is_negated]
    if clause.is_negated and not sentence.is_conditional and len(agreeing) < len(nearest):
        # "No express shipping to Canada" does not carry "no shipping to Canada".
        return not any(other.stems <= clause.stems for other in agreeing)
    return not agreeing
