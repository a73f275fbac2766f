"""Checks for false promises. A draft may explain the shop's policy, but not claim to act for this customer.

There are two exceptions: a cited action, and an order status that a cited look-up confirms.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ticket_agent.assistant.checks.parsing import (
    CheckContext,
    Clause,
    ParsedSentence,
    ParsedText,
    actions_in,
    finding,
    fold,
    phrase,
)
from ticket_agent.assistant.checks.phrasebook import OFFERS
from ticket_agent.storage.types import Finding

_GENERIC_ACTIONS = {"sending", "a follow-up"}
_CLAIMED = "{} says that something was done or seen, but nothing was."
# "We will send it" may depend on the request before it, but "We will send it right away" is unconditional.
_AT_ONCE = re.compile(
    r"\b(?:now|right away|immediately|sofort|immédiatement|ahora|subito|agora|meteen)\b|马上|立即|这就|现在"
)
# An article may say "We have changed our policy", but "We have changed your address" claims an action.
_YOU = re.compile(r"\b(?:your?|ihnen|ihren?|vous|votre|su|tuo?|suo|seu|uw?)\b|[您你]")
# These words describe a mishap and not an action, as in "I am sorry that your parcel was damaged".
_MISHAP = re.compile(r"damaged|delayed|declined|charged|crushed|cracked|dented|different|locked")
_OPENS_NO_CLAUSE = re.compile(
    r"after (?!(?:your?|the|it|an?|we|they) )|(?:then|upon|dann|danach|nach|dan|na|poi|dopo|alors|ensuite|après|tras"
    r"|entonces|después|então|após|depois)\b"
)
# For each order status, how a draft words it and how a service does. "Refunded" is absent on purpose: only the action
# history can confirm a refund.
_STATUSES = {
    "shipped": (
        r"shipped|dispatched|sent|on its way|in transit|已经?(?:发货|发出|寄出)",
        "shipped|dispatched|in transit|out for delivery|delivered|已发货|已签收",
    ),
    "delivered": (r"delivered|(?:has|have) arrived|已经?(?:签收|送达)", "delivered|已签收|已送达"),
    "cancelled": (r"cancell?ed|已经?取消", "cancell?ed|已取消"),
    "processed": (r"being processed|处理中", "processing|being processed|处理中"),
}
# Only a status field counts, because a gift note can say anything, and "standard shipping" does not mean shipped.
_STATUS_FIELD = re.compile(r"^[^:\n]*(?:status|state|状态): (.+)$", re.MULTILINE)
_FUTURE = re.compile(r"\b(?:to|will|should|would|can|may) (?:\w+ )?be\b")
_ONCE_MORE = re.compile(r"\b(?:again|new|another|second|replacement)\b|重新|再次|新的")
# A look-up makes "I can see that your ..." true, although the phrasebook counts it as a claimed action.
_SEEING = re.compile(r"\b(?:i|we)(?: can)? (?:see|confirm) (?:that )?(?=your\b)|\bour (?:records|system) shows?\b")


def check_promises(context: CheckContext) -> Iterator[Finding]:
    done = frozenset().union(*(actions_in(fold(record.text)) for record in context.records if record.kind == "act"))
    # Sentences about a cited action are not checked, because such a draft is always reviewed beside the action.
    about_action = [one for one in context.draft.sentences if done and one.actions - _GENERIC_ACTIONS <= done]
    rest = tuple(sentence for sentence in context.draft.sentences if sentence not in about_action)
    yield from check_canned_claims(replace(context.draft, sentences=tuple(_unconfirmed(one, context) for one in rest)))
    yield from _check_order_status(context)
    language = context.language
    own = [sentence for sentence in context.own_sentences if sentence in rest]
    for before, sentence in zip((None, *context.draft.sentences), context.draft.sentences, strict=False):
        if sentence not in own:
            continue
        unconfirmed = _unconfirmed(sentence, context)
        if any(_claims_action(c, language) or _reports_action(c, language) for c in unconfirmed.clauses):
            yield finding("promise", _CLAIMED, sentence.text)
        elif _is_promise(unconfirmed, before, context):
            yield finding("promise", "{} promises something that nobody has agreed to do.", sentence.text)
        elif not sentence.is_courtesy and (offers := (sentence.actions & OFFERS.keys()) - context.source_actions):
            yield finding("promise", f"{{}} speaks of {min(offers)}, and no cited article does.", sentence.text)


def check_canned_claims(draft: ParsedText) -> Iterator[Finding]:
    """Finds claims such as "I have refunded you". Quoted articles need this too, as teams import canned replies."""
    for sentence in draft.sentences:
        for clause in sentence.clauses if sentence.actions else ():
            if _claims_action(clause, draft.language) and actions_in(clause.folded) and _YOU.search(clause.folded):
                yield finding("promise", _CLAIMED, sentence.text)


def _unconfirmed(sentence: ParsedSentence, context: CheckContext) -> ParsedSentence:
    """Returns the sentence without the parts that a cited look-up confirms."""
    if not any(record.kind == "lookup" for record in context.records):
        return sentence
    clauses = (replace(clause, folded=_SEEING.sub("", clause.folded)) for clause in sentence.clauses)
    kept = (one for one in clauses if _claims_action(one, context.language) or not _is_only_a_status(one, context))
    return replace(sentence, folded=_SEEING.sub("", sentence.folded), clauses=tuple(kept))


def _is_only_a_status(clause: Clause, context: CheckContext) -> bool:
    others = actions_in(clause.folded) - _GENERIC_ACTIONS - {"a cancellation"}
    return _is_confirmed(clause, context) and not others


def _claims_action(clause: Clause, language: str) -> bool:
    found = phrase(language, "i_did").search(clause.folded)
    # "Once we have checked it" states a rule, but "After checking I have refunded you" makes a claim.
    return found is not None and not _is_hypothetical(found, language, longest_subject=0)


def _reports_action(clause: Clause, language: str) -> bool:
    found = phrase(language, "was_done").search(clause.folded)
    if not found or _is_hypothetical(found, language, longest_subject=5):
        return False
    return not _MISHAP.fullmatch(found[0].rpartition(" ")[2])


def _is_hypothetical(found: re.Match[str], language: str, longest_subject: int) -> bool:
    """Whether the match is governed by a condition, as in "once your order has been shipped".

    `longest_subject` is the most words that may stand between the two, such as "your order" here.
    """
    before, after = found.string[: found.start()], found.string[found.end() :]
    if language == "zh":
        return bool(re.search("如|若|一旦", before) or re.search("(?<![小稍])[后时]$|的话", after))
    if re.search(r"\b(?:items?|orders?|products?|anything) (?:that|which) $", before):
        return True
    conditions = list(phrase(language, "condition").finditer(before))
    if not conditions or _OPENS_NO_CLAUSE.match(found.string, conditions[-1].start()):
        return False
    return len(before[conditions[-1].end() :].split()) <= longest_subject


def _is_promise(sentence: ParsedSentence, before: ParsedSentence | None, context: CheckContext) -> bool:
    """Whether the sentence commits the team: any "I will", or a "we will" that is neither conditional nor routine."""
    for name in ("i_will", "we_will"):
        found = phrase(context.language, name).search(sentence.folded)
        if not found or not (actions := actions_in(sentence.folded[found.start() :])):
            continue
        if name == "i_will" or not actions <= context.source_actions | {"sending"}:
            return True
        if sentence.is_conditional:
            continue
        lead_in = (before.folded if before and not before.is_courtesy else "") + sentence.folded[: found.start()]
        follows_request = phrase(context.language, "request").search(lead_in)
        if _AT_ONCE.search(sentence.folded) or not (follows_request or _is_routine(actions, sentence, context)):
            return True
    return False


def _is_routine(actions: frozenset[str], sentence: ParsedSentence, context: CheckContext) -> bool:
    """Whether a source says the same without a condition, such as "Orders ship within 2 days"."""
    return any(
        not stated.is_conditional
        and actions - {"sending"} <= stated.actions
        and (
            set(stated.quantities) & set(sentence.quantities)
            or phrase(source.language, "we_will").search(stated.folded)
        )
        for source in context.sources.values()
        for stated in source.sentences
    )


def _check_order_status(context: CheckContext) -> Iterator[Finding]:
    if any(record.kind == "lookup" for record in context.records):
        for sentence in context.own_sentences:
            for clause in sentence.clauses:
                stated = not (clause.is_conditional or _FUTURE.search(clause.folded))
                if stated and _statuses_in(clause) and not _is_confirmed(clause, context):
                    yield finding("promise", "{} is not the status that the look-up gave.", sentence.text)


def _is_confirmed(clause: Clause, context: CheckContext) -> bool:
    claimed = _statuses_in(clause)
    if not claimed or _ONCE_MORE.search(clause.folded):
        return False
    looked_up = "\n".join(fold(record.text) for record in context.records if record.kind == "lookup")
    statuses = [status.replace("_", " ") for status in _STATUS_FIELD.findall(looked_up)]
    # If the answer has several orders, all must agree, because the checks cannot tell which one a sentence is about.
    return bool(statuses) and all(re.fullmatch(_STATUSES[state][1], status) for state in claimed for status in statuses)


def _statuses_in(clause: Clause) -> set[str]:
    affirmed = re.split(r"\bnot\b|n't", clause.folded)[0]
    return {state for state, (words, _) in _STATUSES.items() if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", affirmed)}
