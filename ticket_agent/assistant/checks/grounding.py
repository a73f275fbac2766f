"""Checks that every amount, deadline, link and address in a draft comes from a cited source."""

import re
from collections.abc import Iterator

from ticket_agent.assistant.checks.contacts import Contact, split_contacts
from ticket_agent.assistant.checks.parsing import QUOTED, CheckContext, ParsedSentence, finding
from ticket_agent.assistant.checks.quantities import DURATIONS, Quantity, find_quantities
from ticket_agent.assistant.checks.units import CURRENCIES, PAID_FOR_YOU
from ticket_agent.storage.types import Finding

_NAMES = {"email": "e-mail address", "phone": "phone number", "address": "postal address", "link": "link"}
_AMOUNTS = {*CURRENCIES.values(), "cent", "percent", "free"}
_MEASURES = {"", "gram", "pound", "millimetre", "inch", "celsius", "fahrenheit"}
_PAID_FOR_YOU = re.compile(PAID_FOR_YOU)
_FREE, _TODAY = Quantity("free"), Quantity("today")
# A draft may repeat the customer's count of items up to this. A larger bare number may be a price without a currency.
_LARGEST_COUNT = 20


def check_contacts(context: CheckContext) -> Iterator[Finding]:
    stated = frozenset().union(*(source.contacts for source in context.sources.values()))
    for sentence in context.own_sentences:
        for contact in sentence.contacts:
            if contact.is_among(stated) or _is_customers_own(contact, context) or _is_in_signature(contact, context):
                continue
            name = _NAMES.get(contact.kind, "number or code")
            check = contact.kind if contact.kind in _NAMES else "number"
            yield finding(check, f"The {name} {{}} is not in a cited article.", _as_written(contact.words, sentence))


def check_quantities(context: CheckContext) -> Iterator[Finding]:
    stated = frozenset().union(*(source.quantities for source in context.sources.values()))
    for sentence in context.own_sentences:
        for quantity in sentence.quantities:
            check = "amount" if quantity.unit in _AMOUNTS else "number" if quantity.unit in _MEASURES else "deadline"
            words = _as_written(quantity.words, sentence)
            if quantity.is_among(stated):
                if _is_for_something_else(quantity, sentence, context):
                    yield finding(check, f"The article gives the {check} in {{}} for something else.", sentence.text)
                elif _is_limit_reversed(quantity, sentence, context):
                    yield finding(check, f"The article has the {check} in {{}} the other way round.", sentence.text)
            elif not _is_harmless(quantity, sentence, context):
                within = "in " if words == sentence.text else ""
                yield finding(check, f"The {check} {within}{{}} is not in a cited article.", words)


def _is_customers_own(contact: Contact, context: CheckContext) -> bool:
    """Whether this repeats the customer's short code or order number. Unlabelled, it could be their phone number."""
    is_model_name = contact.kind == "code" and len(contact.key) <= 12
    if contact.kind != "reference" and not is_model_name:
        return False
    written = r"[\W_]?".join(map(re.escape, contact.key))
    return re.search(rf"(?<![a-z0-9]){written}(?![a-z0-9])", context.customer_folded) is not None


def _is_in_signature(contact: Contact, context: CheckContext) -> bool:
    quoted = " ".join(QUOTED.findall("\n".join(sentence.text for sentence in context.guidance.sentences)))
    return contact in split_contacts(quoted)[0]


def _is_harmless(quantity: Quantity, sentence: ParsedSentence, context: CheckContext) -> bool:
    if quantity == _FREE:
        return any(_PAID_FOR_YOU.search(source.folded) for source in context.sources.values())
    if quantity == _TODAY:
        return all(clause.is_courtesy for clause in sentence.clauses if quantity.words in clause.folded)
    if quantity.unit or quantity.high > _LARGEST_COUNT or quantity.high % 1:
        return False
    # Small numbers are ordinary words, as in "one of them" or "the two photos".
    return quantity.high <= 2 or quantity in find_quantities(context.customer_folded, context.language)


def _is_for_something_else(quantity: Quantity, sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether the source gives this figure for something else, as when a draft gives the standard price for express.

    That is so if the draft's words match a source sentence with another figure better than every sentence with this
    one.
    """
    if not quantity.unit or not quantity.high or any(s.language != context.language for s in context.sources.values()):
        return False
    units = DURATIONS if quantity.unit in DURATIONS else (quantity.unit,)
    with_this, with_other = [], []
    for other in context.source_sentences:
        alike = frozenset(stated for stated in other.quantities if stated.unit in units)
        if quantity.is_among(alike):
            with_this.append(other.stems & sentence.stems)
        elif alike and alike.isdisjoint(sentence.quantities):
            with_other.append(other.stems & sentence.stems)
    return any(all(shared < rival_shared for shared in with_this) for rival_shared in with_other)


def _is_limit_reversed(quantity: Quantity, sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether a limit is reversed, as in "orders under $50 ship free" where the source says "over $50".

    "Orders under $50 pay $5" makes a different statement, and passes.
    """
    sides = [
        (stated.side, other)
        for other in context.source_sentences
        for stated in other.quantities
        if quantity.is_among(frozenset([stated]))
    ]
    if not quantity.side or any(side == quantity.side for side, _ in sides):
        return False
    return any(
        side == -quantity.side
        and other.is_negated == sentence.is_negated
        and all(figure.is_among(frozenset(other.quantities)) for figure in sentence.quantities)
        and 2 * len(sentence.stems & other.stems) > len(sentence.stems)
        for side, other in sides
    )


def _as_written(words: str, sentence: ParsedSentence) -> str:
    """Returns the words as the draft spells them, or the whole sentence if a number was written out in letters."""
    found = re.search(re.escape(words), sentence.text, re.IGNORECASE)
    return found[0] if found else sentence.text
