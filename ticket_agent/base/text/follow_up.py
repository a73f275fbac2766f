"""Recognising a message that makes sense only after the one before it."""

import re

from ticket_agent.base.text.language import split_words
from ticket_agent.base.text.sentences import is_asking

_MAX_WORDS = 9

_ASSENT = re.compile(r"^(?:(?:ok(?:ay)?|thanks|thank you|great|cool|got it|i see|sorry|oh|so|好的|谢谢|明白了?)\W+)+")
_CONTINUES = re.compile(
    r"^\W*(?:(?:and|or|but|also|even|same|(?:what|how) about|for|to|in|from|with|without|by|on"
    r"|und|oder|nach|für|et|ou|pour|y|para|e|per|en|а)\b\W*|那么?|还有|如果)+|呢\W*$"
)
# A question word with a verb, or a verb with its subject, makes a question that can stand alone.
_OWN_CLAUSE = re.compile(
    r"\b(?:i|we|you|my|our|ich|wir|mein\w*|je|mon|ma|mes|mi|mis|puedo|wie|comment|cómo)\b"
    r"|\b(?:how|what|where|when|why|which)(?:'s| (?:\w+ )?(?:is|are|do|does|can|will|to)\b)|怎[么麼样]|如何|我|哪里"
)
_POINTS_BACK = re.compile(
    # The lookahead skips the "it" that refers to nothing, as in "is it possible to" and "how long does it take to".
    r"\b(?:it|them|they|that one)\b(?! (?:mean|matter)\b|(?: \w+){1,2} (?:to|for|that)\b)"
    r"|\b(?:that|this|there|those|these|the same)\W*$|\b(?:does|is|will|would|do) that\b|\b(?:what|and) if\b"
    r"|^(?:and )?(?:how (?:much|long|many|soon)|when|where|why|那?(?:大概)?要?多(?:久|少钱))\W*$|它|[这那][个样种]"
)
# "My" brings in a new subject, and a second clause can refer to the first. "Still" and "again" mean that the last
# answer did not help, so the earlier question must not lead to that answer again.
_STANDS_ALONE = re.compile(r"\b(?:my|our|still|again)\b|[,.] \w|我的|还是不")


def is_follow_up(text: str) -> bool:
    """True of "and for Canada?" and "how long does that take?", but not of "and how do I reset my password?"."""
    return bool(swapped_in(text)) or (
        _may_be_follow_up(text) and is_asking(text) and bool(_POINTS_BACK.search(_without_assent(text)))
    )


def swapped_in(text: str) -> str:
    """Returns what a follow-up swaps into the earlier question, such as "canada" for "and for Canada?", if anything."""
    core = _without_assent(text)
    if not _may_be_follow_up(text) or not _CONTINUES.search(core) or _OWN_CLAUSE.search(core):
        return ""
    return _CONTINUES.sub("", core).strip(" ?.!？。！")


def _without_assent(text: str) -> str:
    return _ASSENT.sub("", text.lower())


def _may_be_follow_up(text: str) -> bool:
    return len(split_words(_without_assent(text))) <= _MAX_WORDS and not _STANDS_ALONE.search(_without_assent(text))
