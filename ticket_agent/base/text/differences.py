"""Comparing two texts word by word, to show what was changed."""

import re
from difflib import SequenceMatcher
from typing import Literal

Mark = Literal["same", "removed", "added"]
# Numbers, words in spaced scripts, and single characters in the others.
WORDS = re.compile(r"\d+(?:[.,]\d+)+\s*|[^\W\u2e80-\u9fff]+\s*|.\s*", re.DOTALL)
# Matching can take quadratic time, so longer texts are compared by lines.
MOST_WORDS = 2000


def differences(before: str, after: str) -> list[tuple[Mark, str]]:
    old, new = WORDS.findall(before), WORDS.findall(after)
    if max(len(old), len(new)) > MOST_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    pieces: list[tuple[Mark, str]] = []
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        was, now = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        pieces += [("same", now)] if change == "equal" else [("removed", was), ("added", now)]
    return [piece for piece in pieces if piece[1]]
