"""Finds a mistake that lies in a negation, as when "can be returned" should have been "cannot be returned".

Counting shared words cannot detect such a mistake, and "can't" or "never" correct it as well as "cannot" does. So a
reply is judged by whether its clause on the same subject is negated.
"""

from dataclasses import dataclass

from ticket_agent.assistant.checks.parsing import Clause, fold, parse, phrase
from ticket_agent.assistant.checks.phrasebook import PHRASEBOOKS
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.words import search_words


@dataclass(frozen=True)
class Reversal:
    language: str
    # The stems of the clause that was negated in one version and not in the other.
    subject: frozenset[str]
    # The stems of the wrong sentence's other clauses.
    rest: frozenset[str]
    was_negated: bool

    def is_repeated_by(self, sentence: str) -> bool | None:
        """True if the sentence repeats the mistake, False if it says the opposite, None if it has another subject."""
        on_subject = [
            clause
            for clause in _clauses(sentence, self.language)
            if len(_stems(clause) & self.subject) > len(_stems(clause) & self.rest) / 2
        ]
        closest = max(on_subject, key=lambda clause: len(_stems(clause) & self.subject), default=None)
        return None if closest is None else closest.is_negated == self.was_negated


def find_reversal(wrong: str, right: str) -> Reversal | None:
    """If the sentences are too short to show their language, each language's negations are tried."""
    detected = detect_language(f"{wrong} {right}")
    for language in [detected] if detected else PHRASEBOOKS:
        negations = phrase(language, "negation")
        if len(negations.findall(fold(wrong))) == len(negations.findall(fold(right))):
            continue
        before, now = _clauses(wrong, language), _clauses(right, language)
        for clause in before:
            shared = [_stems(clause) & _stems(other) for other in now]
            subject = max(shared, key=len, default=frozenset())
            if subject and now[shared.index(subject)].is_negated != clause.is_negated:
                rest = frozenset().union(*(_stems(other) for other in before if other is not clause))
                return Reversal(language, subject, rest - subject, clause.is_negated)
    return None


def _clauses(text: str, language: str) -> list[Clause]:
    return [clause for sentence in parse(text, language).sentences for clause in sentence.clauses]


def _stems(clause: Clause) -> frozenset[str]:
    """A clause such as "should not be used" has only common words, which then stand in for its stems."""
    return clause.stems or frozenset(word for word in search_words(clause.folded) if len(word) > 3)
