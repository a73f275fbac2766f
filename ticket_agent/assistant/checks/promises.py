"""A draft may explain what the shop does. It may not say that anything was, or will be, done for this customer."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ticket_agent.assistant.checks.context import CheckContext, finding
from ticket_agent.assistant.checks.parsing import Clause, ParsedSentence, ParsedText, actions_in, fold, phrase
from ticket_agent.assistant.checks.phrasebook import OFFERS
from ticket_agent.storage.types.drafts import Finding

_WAYS_OF_DOING = {"sending", "a follow-up"}
_CLAIMED = "{} says that something was done or seen, but nothing was."
# "We will send it" leans on the request before it. "We will send it right away" does not.
_AT_ONCE = re.compile(
    r"\b(?:now|right away|immediately|sofort|immédiatement|ahora|subito|agora|meteen)\b|马上|立即|这就|现在"
)
# "We have changed our policy" is an article's business. "We have changed your address" is not.
_YOU = re.compile(r"\b(?:your?|ihnen|ihren?|vous|votre|su|tuo?|suo|seu|uw?)\b|[您你]")
# Not what the shop did: "I am sorry that your parcel was damaged".
_MISHAP = re.compile(r"damaged|delayed|declined|charged|crushed|cracked|dented|different|locked")
_OPENS_NO_CLAUSE = re.compile(
    r"after (?!(?:your?|the|it|an?|we|they) )|(?:then|upon|dann|danach|nach|dan|na|poi|dopo|alors|ensuite|après|tras"
    r"|entonces|después|então|após|depois)\b"
)


def check_promises(context: CheckContext) -> Iterator[Finding]:
    done = frozenset().union(*(actions_in(fold(record.text)) for record in context.records if record.kind == "act"))
    # A draft that cites an act always goes to review, with the act beside it.
    vouched = [one for one in context.draft.sentences if done and one.actions - _WAYS_OF_DOING <= done]
    rest = tuple(sentence for sentence in context.draft.sentences if sentence not in vouched)
    yield from check_canned_claims(replace(context.draft, sentences=tuple(_unconfirmed(one, context) for one in rest)))
    yield from check_states(context)
    own = [sentence for sentence in context.own_sentences if sentence in rest]
    for before, sentence in zip((None, *context.draft.sentences), context.draft.sentences, strict=False):
        if sentence not in own:
            continue
        unconfirmed = _unconfirmed(sentence, context)
        if any(
            _claims_an_act(c, context.language) or _reports_an_act(c, context.language) for c in unconfirmed.clauses
        ):
            yield finding("promise", _CLAIMED, sentence.text)
        elif _pledges(unconfirmed, before, context):
            yield finding("promise", "{} promises something that nobody has agreed to do.", sentence.text)
        elif not sentence.is_courtesy and (offers := (sentence.actions & OFFERS.keys()) - context.source_actions):
            yield finding("promise", f"{{}} speaks of {min(offers)}, and no cited article does.", sentence.text)


def check_canned_claims(draft: ParsedText) -> Iterator[Finding]:
    """Holds for an article's own words too: teams import canned replies that were written to follow the act."""
    for sentence in draft.sentences:
        for clause in sentence.clauses if sentence.actions else ():
            if _claims_an_act(clause, draft.language) and actions_in(clause.folded) and _YOU.search(clause.folded):
                yield finding("promise", _CLAIMED, sentence.text)


def _unconfirmed(sentence: ParsedSentence, context: CheckContext) -> ParsedSentence:
    """Without what a cited look-up bears out."""
    if not any(record.kind == "lookup" for record in context.records):
        return sentence
    clauses = (replace(clause, folded=SEEING.sub("", clause.folded)) for clause in sentence.clauses)
    kept = (one for one in clauses if _claims_an_act(one, context.language) or not _is_only_a_status(one, context))
    return replace(sentence, folded=SEEING.sub("", sentence.folded), clauses=tuple(kept))


def _is_only_a_status(clause: Clause, context: CheckContext) -> bool:
    others = actions_in(clause.folded) - _WAYS_OF_DOING - {"a cancellation"}
    return is_confirmed(clause, context) and not others


def _claims_an_act(clause: Clause, language: str) -> bool:
    found = phrase(language, "i_did").search(clause.folded)
    # "Once we have checked it" is a rule. "After checking I have refunded you" is a claim.
    return found is not None and not _is_supposed(found, language, longest_subject=0)


def _reports_an_act(clause: Clause, language: str) -> bool:
    found = phrase(language, "was_done").search(clause.folded)
    if not found or _is_supposed(found, language, longest_subject=5):
        return False
    return not _MISHAP.fullmatch(found[0].rpartition(" ")[2])


def _is_supposed(found: re.Match[str], language: str, longest_subject: int) -> bool:
    """As in "once your order has been shipped", where the subject has two words."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    if language == "zh":
        return bool(re.search("如|若|一旦", before) or re.search("(?<![小稍])[后时]$|的话", after))
    if re.search(r"\b(?:items?|orders?|products?|anything) (?:that|which) $", before):
        return True
    conditions = list(phrase(language, "condition").finditer(before))
    if not conditions or _OPENS_NO_CLAUSE.match(found.string, conditions[-1].start()):
        return False
    return len(before[conditions[-1].end() :].split()) <= longest_subject


def _pledges(sentence: ParsedSentence, before: ParsedSentence | None, context: CheckContext) -> bool:
    for name in ("i_will", "we_will"):
        found = phrase(context.language, name).search(sentence.folded)
        if not found or not (acts := actions_in(sentence.folded[found.start() :])):
            continue
        if name == "i_will" or not acts <= context.source_actions | {"sending"}:
            return True
        if sentence.is_conditional:
            continue
        lead_in = (before.folded if before and not before.is_courtesy else "") + sentence.folded[: found.start()]
        follows_request = phrase(context.language, "request").search(lead_in)
        if _AT_ONCE.search(sentence.folded) or not (follows_request or _is_routine(acts, sentence, context)):
            return True
    return False


def _is_routine(acts: frozenset[str], sentence: ParsedSentence, context: CheckContext) -> bool:
    """A source says the same with no condition, such as "Orders ship within 2 days"."""
    return any(
        not stated.is_conditional
        and acts - {"sending"} <= stated.actions
        and (
            set(stated.quantities) & set(sentence.quantities)
            or phrase(source.language, "we_will").search(stated.folded)
        )
        for source in context.sources.values()
        for stated in source.sentences
    )


# How a draft says each, and how a service does. No refund is among them: that takes an entry in the ledger.
_STATES = {
    "shipped": (
        r"shipped|dispatched|sent|on its way|in transit|已经?(?:发货|发出|寄出)",
        "shipped|dispatched|in transit|out for delivery|delivered|已发货|已签收",
    ),
    "delivered": (r"delivered|(?:has|have) arrived|已经?(?:签收|送达)", "delivered|已签收|已送达"),
    "cancelled": (r"cancell?ed|已经?取消", "cancell?ed|已取消"),
    "processed": (r"being processed|处理中", "processing|being processed|处理中"),
}
_STATUS_FIELD = re.compile(r"^[^:\n]*(?:status|state|状态): (.+)$", re.MULTILINE)
_YET_TO_COME = re.compile(r"\b(?:to|will|should|would|can|may) (?:\w+ )?be\b")
_ONCE_MORE = re.compile(r"\b(?:again|new|another|second|replacement)\b|重新|再次|新的")
# The only "I have ..." that a look-up makes true.
SEEING = re.compile(r"\b(?:i|we)(?: can)? (?:see|confirm) (?:that )?(?=your\b)|\bour (?:records|system) shows?\b")


def check_states(context: CheckContext) -> Iterator[Finding]:
    if any(record.kind == "lookup" for record in context.records):
        for sentence in context.own_sentences:
            for clause in sentence.clauses:
                stated = not (clause.is_conditional or _YET_TO_COME.search(clause.folded))
                if stated and _said_in(clause) and not is_confirmed(clause, context):
                    yield finding("promise", "{} is not the status that the look-up gave.", sentence.text)


def is_confirmed(clause: Clause, context: CheckContext) -> bool:
    said = _said_in(clause)
    if not said or _ONCE_MORE.search(clause.folded):
        return False
    looked_up = "\n".join(fold(record.text) for record in context.records if record.kind == "lookup")
    statuses = [status.replace("_", " ") for status in _STATUS_FIELD.findall(looked_up)]
    # With several orders in the answer, the checks cannot tell which one a sentence is about.
    return bool(statuses) and all(re.fullmatch(_STATES[state][1], status) for state in said for status in statuses)


def _said_in(clause: Clause) -> set[str]:
    affirmed = re.split(r"\bnot\b|n't", clause.folded)[0]
    return {state for state, (words, _) in _STATES.items() if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", affirmed)}
