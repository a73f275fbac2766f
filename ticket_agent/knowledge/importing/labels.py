"""Reading an article's status and language, which exports, front matter, folder names and titles spell in many ways."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.tables import Row
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.language import LANGUAGE_NAMES
from ticket_agent.base.text.normalization import normalize
from ticket_agent.storage.models.articles import ArticleStatus

# These words tell a name that means "for staff only" from a name that is merely about staff.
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

# Each status that a source gives an article, with a reason that can follow "because". Empty if it gives no status.
type Marks = dict[ArticleStatus, str]

_YES = ("true", "yes", "y", "1", "x", "on", "是", "wahr", "vrai", "ja", "oui")
_NO = ("false", "no", "n", "0", "off", "否", "falsch", "faux", "nein", "non")
_EVERYONE = ("all", "allusers", "everyone", "anyone")
_STAFF = (*STAFF_WORDS, *(f"{word}only" for word in STAFF_WORDS), "agentsandadmins", "内部")
_STATES: dict[ArticleStatus, tuple[str, ...]] = {
    "published": ("published", "publish", "public", "live", "online", "active", "已发布", "公开", *_EVERYONE),
    "internal": _STAFF,
    "draft": ("draft", "unpublished", "notpublished", "pending", "草稿"),
    "withdrawn": ("withdrawn", "archived", "deleted", "trash", "已下线"),
}
# For each column, the words that stand for each status.
_MEANINGS: dict[str, dict[ArticleStatus, tuple[str, ...]]] = {
    "status": _STATES,
    "visibility": _STATES,
    "folder_visibility": _STATES,
    "internal": {"internal": (*_YES, "internal"), "published": _NO},
    "private": {"internal": (*_YES, "private"), "published": _NO},
    "hidden": {"internal": (*_YES, "hidden"), "published": _NO},
    "archived": {"withdrawn": (*_YES, "archived"), "published": _NO},
    "public": {"published": _YES, "draft": _NO},
    "draft": {"draft": (*_YES, "draft"), "published": _NO},
    "published": {"published": _YES, "draft": _NO},
}
# Zendesk shows an article that has a user segment to that group alone.
_SEGMENTS = ("segment", "segments", "folder_segment")
STATUS_COLUMNS = (*_MEANINGS, *_SEGMENTS, "audience")
# Intercom's fields. They can make an article internal, and never make one public.
SIGN_COLUMNS = ("type", "ai_chatbot_availability", "audience_ids", "owner_id", "author_id")
_READER_COLUMNS = ("visibility", "folder_visibility", "internal", "private", "public")
_FRESHDESK_STATUS = {"1": "draft", "2": "published"}
_STRICTEST_FIRST: tuple[ArticleStatus, ...] = ("withdrawn", "draft", "internal")

_LANGUAGES = {name.lower(): code for code, name in LANGUAGE_NAMES.items()} | {
    **dict.fromkeys(["cn", "中文", "简体中文", "繁體中文"], "zh"),
    **{"英文": "en", "deutsch": "de", "français": "fr", "español": "es", "日本語": "ja", "русский": "ru"},
}


def names_staff_folder(name: str) -> bool:
    """True of "Internal KB", "Billing (staff only)" and "agents", and not of "Staff accounts" or "AI agents"."""
    subject, words = _subject(name), _name_words(name)
    return bool(subject) and (
        not _SECRET.isdisjoint((subject[0], subject[-1]))
        or set(subject) <= _READERS
        or any(word in _SECRET and following in _FILLERS for word, following in pairwise(words))
        or ends_with_staff_label(name)
        or "内部" in name
    )


def ends_with_staff_label(name: str) -> bool:
    """True of "refunds-internal" and "Refunds (agents only)", and not of "internal-transfers" or "agents"."""
    return bool(_LABEL_AT_END.search(" ".join(_name_words(name))))


def has_staff_label(title: str) -> bool:
    """True of "[Internal] Refunds" and "Refunds - staff only", and not of "Internal transfers" or "Agents: a guide"."""
    for label in (found for part in _TITLE_PARTS for found in re.findall(part, title)):
        words = set(_subject(label))
        if words and words <= (STAFF_WORDS if "only" in label.casefold() else _SECRET):
            return True
    return False


def _subject(name: str) -> list[str]:
    return [word for word in _name_words(name) if word not in _FILLERS]


def _name_words(name: str) -> list[str]:
    """The lower-case words of a name, without numbers. "InternalKB" and "staffonly" are each split in two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?=(?:only|docs|notes|kb)\b))", " ", name)
    return [word for word in re.findall(r"[^\W_]+", spaced.casefold()) if not word.isdigit()]


def folder_marks(names: Iterable[str]) -> Marks:
    marks: Marks = {}
    for name in names:
        if names_staff_folder(name):
            marks.setdefault("internal", f"of the name {storable(name)!r}")
        elif _word(name) in ("draft", "drafts"):
            marks["draft"] = ""
    return marks


def document_marks(name: str) -> Marks:
    """Stricter than `folder_marks`, because a document is named after its subject, as "internal-transfers" is."""
    return {"internal": "their file names mark them so"} if ends_with_staff_label(name) else {}


def read_marks(row: Row) -> Marks:
    """The statuses that a row's cells give. An unknown word is refused, because a guess could publish the article."""
    values = _freshdesk_in_words(row.values)
    # A status column counts as stating a status, except `audience` and `archived`: "beginners" or "no" in them must not
    # publish an internal article.
    marks: Marks = {"published": ""} if row.given.intersection(STATUS_COLUMNS) - {"audience", "archived"} else {}
    for column, meanings in _MEANINGS.items():
        if word := _word(values[column]):
            meant = [status for status, spellings in meanings.items() if word in spellings]
            if not meant:
                choices = "published, internal, draft or withdrawn" if meanings is _STATES else "yes or no"
                raise InvalidInput(f"{values[column][:40]!r} under {column!r} is not understood. Write {choices}.")
            if meant[0] != "published":
                marks[meant[0]] = f"the source says {column.replace('_', ' ')}: {row.values[column][:40]}"
    if sign := _why_staff_only(row):
        marks.setdefault("internal", sign)
    return marks


def status_of(marks: Marks) -> ArticleStatus:
    """Where marks disagree, the most restrictive status wins."""
    return next((status for status in _STRICTEST_FIRST if status in marks), "published")


def _why_staff_only(row: Row) -> str:
    words = {name: _word(row.values[name]) for name in (*STATUS_COLUMNS, *SIGN_COLUMNS)}
    # The name of a section or category counts only if the export does not say who may read the article.
    states_readers = any(words[name] for name in _READER_COLUMNS) or not row.given.isdisjoint(_SEGMENTS)
    names = [] if states_readers else [row.values["section"], row.values["category"]]
    # Intercom's list of internal articles may omit their type. They have an owner, and no state.
    has_owner = words["owner_id"] and words["author_id"] and not words["status"]
    signs = {
        "only a group of users may read them": any(
            words[name] not in ("", "[]", "null", *_EVERYONE) for name in (*_SEGMENTS, "audience_ids")
        ),
        # An audience can also be "beginners", so only the words for staff count.
        f"their audience is {row.values['audience'][:40]}": words["audience"] in (*_STAFF, "restricted"),
        "they are of the internal type": words["type"].startswith("internal") or has_owner,
        "they are kept from the chatbot": words["ai_chatbot_availability"] in _NO,
        "their titles mark them so": has_staff_label(row.values["title"][:1000]),
        **{f"of the name {name!r}": names_staff_folder(name[:500]) for name in names},
    }
    return next((sign for sign, applies in signs.items() if applies), "")


def _freshdesk_in_words(values: Mapping[str, str]) -> Mapping[str, str]:
    """Freshdesk numbers an article's status, and its folder's visibility: 1 is everyone, and the rest are groups."""
    if values["status"] not in _FRESHDESK_STATUS:
        return values
    columns = [column for column in ("visibility", "folder_visibility") if values[column]]
    if not columns:
        raise InvalidInput(
            f"The status {values['status']} does not say who may read the article. Write published, internal or draft. "
            "From Freshdesk, export the folders with their articles, or add each folder's `visibility`."
        )
    words = {name: "public" if values[name] == "1" else "internal" for name in columns if values[name].isdigit()}
    return {**values, **words, "status": _FRESHDESK_STATUS[values["status"]]}


def _word(cell: str) -> str:
    return re.sub(r"[\s_.-]+", "", cell.casefold())


def read_language(cell: str) -> str | None:
    """The language as a lower-case tag, such as "en" or "zh-cn". None for an empty cell."""
    tag = normalize("NFKC", cell).lower().replace("_", "-").rstrip(".")
    tag = _LANGUAGES.get(tag.partition(" (")[0], tag)
    if tag and not re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]+)*", tag):
        raise InvalidInput(f"The language {cell[:40]!r} is not understood. Write its code, such as en or zh-CN.")
    return tag or None
