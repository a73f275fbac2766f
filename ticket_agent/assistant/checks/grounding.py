"""Every amount, deadline, link and address must come from a cited source."""

import re
from collections.abc import Iterator

from ticket_agent.assistant.checks.contacts import Contact, split_contacts
from ticket_agent.assistant.checks.context import QUOTED, CheckContext, finding
from ticket_agent.assistant.checks.parsing import ParsedSentence
from ticket_agent.assistant.checks.quantities import DURATIONS, Quantity, find_quantities
from ticket_agent.assistant.checks.units import CURRENCIES, PAID_FOR_YOU
from ticket_agent.storage.types.drafts import Finding

_NAMES = {"email": "e-mail address", "phone": "phone number", "address": "postal address", "link": "link"}
_AMOUNTS = {*CURRENCIES.values(), "cent", "percent", "free"}
_MEASURES = {"", "gram", "pound", "millimetre", "inch", "celsius", "fahrenheit"}
_PAID_FOR_YOU = re.compile(PAID_FOR_YOU)
_FREE, _TODAY = Quantity("free"), Quantity("today")
# Customers count what they bought. A larger bare number may be a price with its currency left off.
_LARGEST_COUNT = 20


def check_contacts(context: CheckContext) -> Iterator[Finding]:
    stated = frozenset().union(*(source.contacts for source in context.sources.values()))
    for sentence in context.own_sentences:
        for contact in sentence.contacts:
            if not (
                contact.is_among(stated) or _is_customers_own(contact, context) or _is_in_signature(contact, context)
            ):
                name = _NAMES.get(contact.kind, "number or code")
                check = contact.kind if contact.kind in _NAMES else "number"
                yield finding(
                    check, f"The {name} {{}} is not in a cited article.", _as_written(contact.words, sentence)
                )


def check_quantities(context: CheckContext) -> Iterator[Finding]:
    stated = frozenset().union(*(source.quantities for source in context.sources.values()))
    for sentence in context.own_sentences:
        for quantity in sentence.quantities:
            check = "amount" if quantity.unit in _AMOUNTS else "number" if quantity.unit in _MEASURES else "deadline"
            words = _as_written(quantity.words, sentence)
            if quantity.is_among(stated):
                if _belongs_elsewhere(quantity, sentence, context):
                    yield finding(check, f"The article gives the {check} in {{}} for something else.", sentence.text)
                elif _is_on_the_wrong_side(quantity, sentence, context):
                    yield finding(check, f"The article has the {check} in {{}} the other way round.", sentence.text)
            elif not _is_harmless(quantity, sentence, context):
                within = "in " if words == sentence.text else ""
                yield finding(check, f"The {check} {within}{{}} is not in a cited article.", words)


def _is_customers_own(contact: Contact, context: CheckContext) -> bool:
    """An order number may be repeated as one. Unlabelled, it could be the customer's phone or account number."""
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
    # "One of them", "the two photos".
    return quantity.high <= 2 or quantity in find_quantities(context.customer_folded, context.language)


def _belongs_elsewhere(quantity: Quantity, sentence: ParsedSentence, context: CheckContext) -> bool:
    """As in the standard price given for express: the sentence's words lead to another figure, and none to this one."""
    if not quantity.unit or not quantity.high or any(s.language != context.language for s in context.sources.values()):
        return False
    units = DURATIONS if quantity.unit in DURATIONS else (quantity.unit,)
    holders, rivals = [], []
    for other in context.source_sentences:
        alike = frozenset(stated for stated in other.quantities if stated.unit in units)
        if quantity.is_among(alike):
            holders.append(other.stems & sentence.stems)
        elif alike and alike.isdisjoint(sentence.quantities):
            rivals.append(other.stems & sentence.stems)
    return any(all(holder < rival for holder in holders) for rival in rivals)


def _is_on_the_wrong_side(quantity: Quantity, sentence: ParsedSentence, context: CheckContext) -> bool:
    """As in "orders under $50 ship free" for "over $50". "Orders under $50 pay $5" says something else, and may."""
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
        and _is_negated(other) == _is_negated(sentence)
        and all(said.is_among(frozenset(other.quantities)) for said in sentence.quantities)
        and 2 * len(sentence.stems & other.stems) > len(sentence.stems)
        for side, other in sides
    )


def _is_negated(sentence: ParsedSentence) -> bool:
    return any(clause.is_negated for clause in sentence.clauses)


def _as_written(words: str, sentence: ParsedSentence) -> str:
    """The words as the draft has them, or their sentence if they were spelt out."""
    found = re.search(re.escape(words), sentence.text, re.IGNORECASE)
    return found[0] if found else sentence.text
