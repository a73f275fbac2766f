"""A draft may explain what the shop does. It may not say that anything was, or will be, done for this customer."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ticket_agent.assistant.checks.case import Case, finding
from ticket_agent.assistant.checks.order_status import SEEING, check_states, is_confirmed
from ticket_agent.assistant.checks.parsing import Clause, Reading, Sentence, actions_in, fold, phrase
from ticket_agent.assistant.checks.phrasebook import OFFERS
from ticket_agent.storage.values.drafts import Finding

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


def check_promises(case: Case) -> Iterator[Finding]:
    done = frozenset().union(*(actions_in(fold(record.text)) for record in case.records if record.kind == "act"))
    # A draft that cites an act always goes to review, with the act beside it.
    vouched = [one for one in case.draft.sentences if done and one.actions - _WAYS_OF_DOING <= done]
    rest = tuple(sentence for sentence in case.draft.sentences if sentence not in vouched)
    yield from check_canned_claims(replace(case.draft, sentences=tuple(_unconfirmed(one, case) for one in rest)))
    yield from check_states(case)
    own = [sentence for sentence in case.own_sentences if sentence in rest]
    for before, sentence in zip((None, *case.draft.sentences), case.draft.sentences, strict=False):
        if sentence not in own:
            continue
        unconfirmed = _unconfirmed(sentence, case)
        if any(_claims_an_act(c, case.language) or _reports_an_act(c, case.language) for c in unconfirmed.clauses):
            yield finding("promise", _CLAIMED, sentence.text)
        elif _pledges(unconfirmed, before, case):
            yield finding("promise", "{} promises something that nobody has agreed to do.", sentence.text)
        elif not sentence.is_courtesy and (offers := (sentence.actions & OFFERS.keys()) - case.source_actions):
            yield finding("promise", f"{{}} speaks of {min(offers)}, and no cited article does.", sentence.text)


def check_canned_claims(draft: Reading) -> Iterator[Finding]:
    """Holds for an article's own words too: teams import canned replies that were written to follow the act."""
    for sentence in draft.sentences:
        for clause in sentence.clauses if sentence.actions else ():
            if _claims_an_act(clause, draft.language) and actions_in(clause.folded) and _YOU.search(clause.folded):
                yield finding("promise", _CLAIMED, sentence.text)


def _unconfirmed(sentence: Sentence, case: Case) -> Sentence:
    """Without what a cited look-up bears out."""
    if not any(record.kind == "lookup" for record in case.records):
        return sentence
    clauses = (replace(clause, folded=SEEING.sub("", clause.folded)) for clause in sentence.clauses)
    kept = (one for one in clauses if _claims_an_act(one, case.language) or not _is_only_a_status(one, case))
    return replace(sentence, folded=SEEING.sub("", sentence.folded), clauses=tuple(kept))


def _is_only_a_status(clause: Clause, case: Case) -> bool:
    others = actions_in(clause.folded) - _WAYS_OF_DOING - {"a cancellation"}
    return is_confirmed(clause, case) and not others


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


def _pledges(sentence: Sentence, before: Sentence | None, case: Case) -> bool:
    for name in ("i_will", "we_will"):
        found = phrase(case.language, name).search(sentence.folded)
        if not found or not (acts := actions_in(sentence.folded[found.start() :])):
            continue
        if name == "i_will" or not acts <= case.source_actions | {"sending"}:
            return True
        if sentence.is_conditional:
            continue
        lead_in = (before.folded if before and not before.is_courtesy else "") + sentence.folded[: found.start()]
        follows_request = phrase(case.language, "request").search(lead_in)
        if _AT_ONCE.search(sentence.folded) or not (follows_request or _is_routine(acts, sentence, case)):
            return True
    return False


def _is_routine(acts: frozenset[str], sentence: Sentence, case: Case) -> bool:
    """A source says the same with no condition, such as "Orders ship within 2 days"."""
    return any(
        not stated.is_conditional
        and acts - {"sending"} <= stated.actions
        and (
            set(stated.quantities) & set(sentence.quantities)
            or phrase(source.language, "we_will").search(stated.folded)
        )
        for source in case.sources.values()
        for stated in source.sentences
    )
