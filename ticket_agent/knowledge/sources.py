"""Reading articles from a folder of documents or from a help centre's export."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ticket_agent.errors import InvalidInput, Refusal
from ticket_agent.knowledge import markup
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.models import Status
from ticket_agent.tables import TABLES, Columns, Row, read_table, read_text
from ticket_agent.text.clean import storable

READERS = {
    **dict.fromkeys([".md", ".markdown"], markup.read_markdown),
    **dict.fromkeys([".html", ".htm"], markup.read_html),
    ".txt": markup.read_plain,
}
MAX_DOCUMENT_BYTES = 5_000_000
PROBLEMS_SHOWN = 20

_YES = ("true", "yes", "y", "1", "x", "on", "是", "wahr", "vrai", "ja", "oui")
_NO = ("false", "no", "n", "0", "off", "否", "falsch", "faux", "nein", "non")
_STATES: dict[str, Status] = {
    **dict.fromkeys(["published", "publish", "public", "live", "online", "active", "已发布", "公开"], "published"),
    **dict.fromkeys(["internal", "private", "staff", "agents", "内部"], "internal"),
    **dict.fromkeys(["draft", "unpublished", "notpublished", "pending", "草稿"], "draft"),
    **dict.fromkeys(["withdrawn", "archived", "deleted", "trash", "已下线"], "withdrawn"),
}
# What each value of each column says of the status. Where several columns speak, the most guarded status wins.
STATUS_COLUMNS: dict[str, dict[str, Status]] = {
    "status": _STATES,
    "visibility": _STATES | {"all": "published", "everyone": "published"},
    "internal": dict.fromkeys(_YES, "internal") | dict.fromkeys(_NO, "published"),
    "draft": dict.fromkeys(_YES, "draft") | dict.fromkeys(_NO, "published"),
    "published": dict.fromkeys(_YES, "published") | dict.fromkeys(_NO, "draft"),
}
GUARDED_FIRST: tuple[Status, ...] = ("withdrawn", "draft", "internal")
STATUS_FOLDERS: dict[str, Status] = {"internal": "internal", "private": "internal", "drafts": "draft"}

REQUIRED = ("title", "body")
OPTIONAL = ("id", "section", "category", "language", "url", *STATUS_COLUMNS, "segment")
ALIASES = {
    "id": ("article id", "slug", "编号"),
    "title": ("article title", "question", "subject", "name", "标题", "问题"),
    "body": ("article body", "answer", "content", "text", "html", "description", "正文", "内容", "答案", "回答"),
    "section": ("section name", "folder", "folder name", "collection", "栏目"),
    "category": ("category name", "分类", "类别"),
    "language": ("locale", "lang", "语言"),
    # A Zendesk export has both, and its `url` is the address in the API.
    "url": ("html url", "public url", "article url", "url", "link", "链接"),
    "status": ("state", "状态"),
    "internal": ("is internal", "internal only", "private", "is private", "内部"),
    "draft": ("is draft", "草稿"),
    "published": ("is published", "public", "is public"),
    # Zendesk shows an article that has one to that group of users alone.
    "segment": ("user segment id", "user segment ids"),
}


@dataclass
class Source:
    articles: list[Article] = field(default_factory=list)
    # The ids from tables with no column for the status.
    status_unstated: set[str] = field(default_factory=set)
    # The files in a folder that are of no kind that holds articles.
    skipped: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class _Found:
    place: str
    article: Article
    # The id to take if another article has the same one.
    longer_id: str
    states_status: bool = True


def read_source(path: Path, mapping: Mapping[str, str] | None = None) -> Source:
    """Every article, or a refusal that names each bad file and row."""
    if not path.exists():
        raise InvalidInput(f"There is no file or folder at {path}.")
    source = Source()
    found: list[_Found] = []
    problems: list[str] = []
    for file in _files_in(path) if path.is_dir() else [path]:
        if file.suffix.lower() in READERS and not (file == path and mapping):
            try:
                found.append(_from_document(file, file.relative_to(path if path.is_dir() else path.parent), mapping))
            except Refusal as refusal:
                problems.append(f"{file}: {refusal}")
        elif file.suffix.lower() in TABLES or (file == path and mapping):
            found += _from_table(file, mapping, problems)
        else:
            source.skipped.append(file)

    places: dict[str, str] = {}
    uses = Counter(one.article.id for one in found)
    for one in found:
        article = one.article if uses[one.article.id] == 1 else replace(one.article, id=one.longer_id)
        if article.id in places:
            problems.append(f"{one.place}: The id {one.article.id!r} is already used by {places[article.id]}.")
        places[article.id] = one.place
        source.articles.append(article)
        if not one.states_status:
            source.status_unstated.add(article.id)

    if problems:
        more = [f"… and {len(problems) - PROBLEMS_SHOWN} more."] if len(problems) > PROBLEMS_SHOWN else []
        raise InvalidInput("\n".join([*problems[:PROBLEMS_SHOWN], *more]))
    if not found:
        raise InvalidInput(f"{path} holds no articles. These kinds are read: {' '.join([*READERS, *sorted(TABLES)])}")
    return source


def _files_in(folder: Path) -> Iterator[Path]:
    for file in sorted(folder.rglob("*")):
        # What editors, version control and archivers leave behind.
        litter = any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)
        if file.is_file() and not litter:
            yield file


def _from_document(file: Path, relative: Path, mapping: Mapping[str, str] | None) -> _Found:
    document = READERS[file.suffix.lower()](_clean(read_text(file, MAX_DOCUMENT_BYTES)))
    columns = Columns(
        (), ("title", *OPTIONAL), {name: key for name, key in (mapping or {}).items() if name != "body"}, ALIASES
    )
    values = columns.row("", list(document.fields.values()), columns.locate(list(document.fields))).values
    folders = [_clean(part) for part in relative.parent.parts]
    stem = _clean(file.stem)
    defaults = {"id": stem, "title": re.sub(r"[-_]+", " ", stem), "section": " / ".join(folders)}
    values |= {name: default for name, default in defaults.items() if not values[name]}
    by_folder = {STATUS_FOLDERS[name] for folder in folders if (name := folder.lower().strip("_")) in STATUS_FOLDERS}
    return _Found(str(file), _article(values, document.text, by_folder), "/".join([*folders, values["id"]]))


def _from_table(file: Path, mapping: Mapping[str, str] | None, problems: list[str]) -> Iterator[_Found]:
    try:
        rows = read_table(file, REQUIRED, OPTIONAL, mapping, ALIASES)
    except Refusal as refusal:
        problems.append(str(refusal))
        return
    for row in rows:
        place = f"{file}, {row.place}"
        try:
            yield _from_row(place, row)
        except Refusal as refusal:
            problems.append(f"{place}: {refusal}")


def _from_row(place: str, row: Row) -> _Found:
    values = row.values
    if "id" not in row.given:
        values = values | {"id": "-".join(re.findall(r"\w+", values["title"].casefold()))[:150] or "untitled"}
    article = _article(values, markup.cell_as_text(values["body"], values["url"]), set())
    # Translations share an id.
    longer_id = "/".join(filter(None, [article.language, article.id]))
    return _Found(place, article, longer_id, states_status=not row.given.isdisjoint([*STATUS_COLUMNS, "segment"]))


def _article(values: Mapping[str, str], text: str, statuses: set[Status]) -> Article:
    for column, meanings in STATUS_COLUMNS.items():
        if said := re.sub(r"[\s_.-]+", "", values[column].casefold()):
            if said not in meanings:
                choices = "published, internal, draft or withdrawn" if "draft" in meanings else "yes or no"
                raise InvalidInput(f"{values[column][:40]!r} under {column!r} is not understood. Write {choices}.")
            statuses = statuses | {meanings[said]}
    if values["segment"]:
        statuses = statuses | {"internal"}
    line = {name: " ".join(value.split()) for name, value in values.items() if name != "body"}
    return Article(
        id=line["id"],
        title=line["title"],
        text=text,
        section=line["section"] or None,
        category=line["category"] or None,
        language=line["language"].lower().replace("_", "-") or None,
        url=line["url"] or None,
        status=next((status for status in GUARDED_FIRST if status in statuses), "published"),
    )


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", storable(text))
