"""Recognising folder names and titles that mean "for staff only", as opposed to those that are about staff."""

import re
from itertools import pairwise

_SECRET = {"internal", "confidential"}
_READERS = {"staff", "agent", "agents", "employee", "employees", "private"}
# Words that name no subject: they only say that documents are kept here, and for whom.
_FILLERS = {
    *("only", "for", "use", "support", "team"),
    *("kb", "knowledge", "base", "wiki", "docs", "notes", "articles"),
    *("handbook", "playbook", "guide", "guides", "manual"),
}
STAFF_WORDS = _SECRET | _READERS

_LABEL_AT_END = re.compile(rf"\b(?:{'|'.join(_SECRET)}|(?:{'|'.join(STAFF_WORDS)})(?: use)? only)$")
# The parts of a title that may be a label: before a colon, in brackets, and before or after a dash or a bar.
_TITLE_PARTS = (r"^[^:]+(?=:)", r"[(\[][^()\[\]]+[)\]]", r"^.+?(?= [-–—|] )", r"(?<= [-–—|] )[^–—|]+$")


def names_staff_folder(name: str) -> bool:
    """True of "Internal KB", "Billing (staff only)" and "agents", and not of "Staff accounts" or "AI agents"."""
    subject, words = _subject(name), _words(name)
    return bool(subject) and (
        not _SECRET.isdisjoint((subject[0], subject[-1]))
        or set(subject) <= _READERS
        or any(word in _SECRET and following in _FILLERS for word, following in pairwise(words))
        or ends_with_staff_label(name)
        or "内部" in name
    )


def ends_with_staff_label(name: str) -> bool:
    """True of "refunds-internal" and "Refunds (agents only)", and not of "internal-transfers" or "agents"."""
    return bool(_LABEL_AT_END.search(" ".join(_words(name))))


def has_staff_label(title: str) -> bool:
    """True of "[Internal] Refunds" and "Refunds - staff only", and not of "Internal transfers" or "Agents: a guide"."""
    for label in (found for part in _TITLE_PARTS for found in re.findall(part, title)):
        words = set(_subject(label))
        if words and words <= (STAFF_WORDS if "only" in label.casefold() else _SECRET):
            return True
    return False


def _subject(name: str) -> list[str]:
    return [word for word in _words(name) if word not in _FILLERS]


def _words(name: str) -> list[str]:
    """The lower-case words of a name, without numbers. "InternalKB" and "staffonly" are each split in two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?=(?:only|docs|notes|kb)\b))", " ", name)
    return [word for word in re.findall(r"[^\W_]+", spaced.casefold()) if not word.isdigit()]
