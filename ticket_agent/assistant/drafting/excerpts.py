"""Fits text into a budget. Sizes are UTF-8 bytes, which track tokens across scripts better than characters do."""

import re

from ticket_agent.knowledge.search.hits import Hit

_BREAKS = (re.compile(r"\n\s*\n"), re.compile(r"\n|(?<=[.!?]) |(?<=[。！？])"), re.compile(r" "))


def size(text: str) -> int:
    return len(text.encode())


def beginning(text: str, budget: int) -> str:
    """Truncates text at the end of a paragraph if possible, or else of a sentence, or else of a word."""
    head = text[:budget].encode()[:budget].decode(errors="ignore")
    if head == text:
        return text
    for pattern in _BREAKS:
        if ends := [found.start() for found in pattern.finditer(head, len(head) // 2)]:
            return head[: ends[-1]].rstrip()
    return head


def both_ends(text: str, budget: int) -> str:
    """Cuts the middle out of a long text, because people put their question first or last, and pasted text between."""
    if size(text) <= budget:
        return text
    tail = text.encode()[-(budget // 3) :].decode(errors="ignore")
    return f"{beginning(text, budget - budget // 3)}\n…\n{tail}"


def relevant_part(hit: Hit, budget: int) -> str:
    """Returns the whole article if it fits, or else the passage that matched and what follows it."""
    text = hit.text.strip()
    if size(text) <= budget:
        return text
    passage = hit.passage.strip()
    at = text.find(passage)
    if at < 0:
        return beginning(passage, budget)
    line_start = text.rfind("\n", 0, at) + 1
    return beginning(text[line_start if size(text[line_start:at]) + size(passage) <= budget else at :], budget)
