"""What a draft says has become of an order, held against the status that a look-up gave.

Only a status field counts: a gift note can say anything, and "standard shipping" does not mean shipped.
"""

import re
from collections.abc import Iterator

from ticket_agent.assistant.checks.case import Case, finding
from ticket_agent.assistant.checks.parsing import Clause, fold
from ticket_agent.storage.values.drafts import Finding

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


def check_states(case: Case) -> Iterator[Finding]:
    if any(record.kind == "lookup" for record in case.records):
        for sentence in case.own_sentences:
            for clause in sentence.clauses:
                stated = not (clause.is_conditional or _YET_TO_COME.search(clause.folded))
                if stated and _said_in(clause) and not is_confirmed(clause, case):
                    yield finding("promise", "{} is not the status that the look-up gave.", sentence.text)


def is_confirmed(clause: Clause, case: Case) -> bool:
    said = _said_in(clause)
    if not said or _ONCE_MORE.search(clause.folded):
        return False
    looked_up = "\n".join(fold(record.text) for record in case.records if record.kind == "lookup")
    statuses = [status.replace("_", " ") for status in _STATUS_FIELD.findall(looked_up)]
    # With several orders in the answer, the checks cannot tell which one a sentence is about.
    return bool(statuses) and all(re.fullmatch(_STATES[state][1], status) for state in said for status in statuses)


def _said_in(clause: Clause) -> set[str]:
    affirmed = re.split(r"\bnot\b|n't", clause.folded)[0]
    return {state for state, (words, _) in _STATES.items() if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", affirmed)}
