"""The many ways in which exports and front matter spell a status or a language."""

import re
import unicodedata
from collections.abc import Mapping

from ticket_agent.errors import InvalidInput
from ticket_agent.knowledge.models import Status
from ticket_agent.text.language import NAMES

_YES = ("true", "yes", "y", "1", "x", "on", "是", "wahr", "vrai", "ja", "oui")
_NO = ("false", "no", "n", "0", "off", "否", "falsch", "faux", "nein", "non")
_STATES: dict[Status, tuple[str, ...]] = {
    "published": ("published", "publish", "public", "live", "online", "active", "all", "everyone", "已发布", "公开"),
    "internal": ("internal", "private", "staff", "agents", "内部"),
    "draft": ("draft", "unpublished", "notpublished", "pending", "草稿"),
    "withdrawn": ("withdrawn", "archived", "deleted", "trash", "已下线"),
}
# For each column, the words that stand for each status.
_MEANINGS: dict[str, dict[Status, tuple[str, ...]]] = {
    "status": _STATES,
    "visibility": _STATES,
    "internal": {"internal": (*_YES, "internal"), "published": _NO},
    "draft": {"draft": (*_YES, "draft"), "published": _NO},
    "published": {"published": _YES, "draft": _NO},
}
# Zendesk shows an article that has a user segment to that group alone.
STATUS_COLUMNS = (*_MEANINGS, "segment")
_GUARDED_FIRST: tuple[Status, ...] = ("withdrawn", "draft", "internal")

_LANGUAGES = {name.lower(): code for code, name in NAMES.items()} | {
    **dict.fromkeys(["cn", "中文", "简体中文", "繁體中文"], "zh"),
    **{"英文": "en", "deutsch": "de", "français": "fr", "español": "es", "日本語": "ja", "русский": "ru"},
}


def read_status(values: Mapping[str, str], implied: set[Status]) -> Status:
    """Where several columns speak, the most guarded status wins. An unknown word is never taken for "published"."""
    statuses = implied | ({"internal"} if values["segment"] else set())
    for column, meanings in _MEANINGS.items():
        if said := re.sub(r"[\s_.-]+", "", values[column].casefold()):
            meant = {status for status, spellings in meanings.items() if said in spellings}
            if not meant:
                choices = "published, internal, draft or withdrawn" if meanings is _STATES else "yes or no"
                raise InvalidInput(f"{values[column][:40]!r} under {column!r} is not understood. Write {choices}.")
            statuses |= meant
    return next((status for status in _GUARDED_FIRST if status in statuses), "published")


def read_language(said: str) -> str | None:
    """A lower-case tag, such as "en" or "zh-cn"."""
    tag = unicodedata.normalize("NFKC", said).lower().replace("_", "-").rstrip(".")
    tag = _LANGUAGES.get(tag.partition(" (")[0], tag)
    if tag and not re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]+)*", tag):
        raise InvalidInput(f"The language {said[:40]!r} is not understood. Write its code, such as en or zh-CN.")
    return tag or None
