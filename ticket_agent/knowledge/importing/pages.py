"""Reading one file: a document is one page, and a table has one in each row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ticket_agent.base.errors import InvalidInput, Refusal, TooLarge
from ticket_agent.base.tables import TABLES, Row, as_id, read_table, read_text
from ticket_agent.base.tables.columns import Columns
from ticket_agent.base.tables.grids import SEPARATORS
from ticket_agent.base.text.cleaning import storable
from ticket_agent.base.text.normalization import normalize
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing import markup
from ticket_agent.knowledge.importing.labels import (
    SIGN_COLUMNS,
    STATUS_COLUMNS,
    Marks,
    document_marks,
    folder_marks,
    read_language,
    read_marks,
    status_of,
)

READERS = {
    **dict.fromkeys([".md", ".markdown"], markup.read_markdown),
    **dict.fromkeys([".html", ".htm"], markup.read_html),
    ".txt": markup.read_plain,
}
SUFFIXES = (*READERS, *sorted(TABLES))
MAX_DOCUMENT_BYTES = 5_000_000
PROBLEMS_SHOWN = 20
NO_TEXT = "The body is empty, or holds only a video or pictures."

# The keys under which an export lists what a category or a folder holds.
GROUPS = ("categories", "all_folders", "folders", "sections", "articles")

REQUIRED = ("title", "body")
OPTIONAL = ("id", "section", "category", "language", "url", *STATUS_COLUMNS, *SIGN_COLUMNS)
ALIASES = {
    "id": ("article id", "slug", "编号"),
    "title": ("article title", "question", "subject", "name", "标题", "问题"),
    "body": ("article body", "answer", "content", "text", "html", "description", "正文", "内容", "答案", "回答"),
    "section": ("section name", "folder", "folder name", "collection", "parent name", "栏目"),
    "category": ("category name", "categories", "分类", "类别"),
    "language": ("locale", "lang", "default locale", "语言"),
    # A Zendesk export has both, and its `url` is the address in the API.
    "url": ("html url", "public url", "article url", "url", "link", "链接"),
    "status": ("state", "status name", "状态"),
    "visibility": ("visible to",),
    "folder_visibility": ("parent visibility",),
    "internal": ("is internal", "internal only", "staff only", "内部"),
    "private": ("is private", "confidential"),
    "hidden": ("is hidden", "unlisted"),
    "archived": ("is archived",),
    "draft": ("is draft", "草稿"),
    "published": ("is published",),
    "public": ("is public",),
    "segment": ("user segment id", "user segment"),
    "segments": ("user segment ids", "user segments"),
    "folder_segment": ("parent user segment id",),
    "audience": ("help center audience",),
}


@dataclass(frozen=True)
class Page:
    # Its file within the source, and that with its row.
    file: str
    place: str
    id: str
    # The id to take if another page has the same one.
    longer_id: str
    # None if the page cannot be used, for the `cause`.
    article: Article | None = None
    cause: str = ""
    states_status: bool = False
    why_internal: str = ""


def read_pages(root: Path, relative: str, mapping: Mapping[str, str]) -> list[Page]:
    """Refuses a file that cannot be read, and a table whose cells are not what their headings say."""
    file = root / relative
    folders = [root.resolve().name, *Path(relative).parent.parts]
    try:
        if file.suffix.lower() in READERS and not _is_table_as_text(file, mapping):
            return [_from_document(file, relative, mapping, document_marks(file.stem) | folder_marks(folders))]
    except Refusal as refusal:
        raise InvalidInput(f"{file}: {refusal}") from None
    # A table holds articles as a folder does, so its name may say whom they are for.
    marks = folder_marks([*folders, file.stem])
    pages: list[Page] = []
    problems: list[str] = []
    places: dict[str, str] = {}
    for row in read_table(file, REQUIRED, OPTIONAL, mapping, ALIASES, GROUPS):
        try:
            pages.append(page := _from_row(relative, row, marks))
            if (first := places.setdefault(page.longer_id, row.place)) != row.place:
                raise InvalidInput(f"The id {page.id!r} is already used by {first}.")
        except Refusal as refusal:
            problems.append(f"{file}, {row.place}: {refusal}")
    refuse_all(problems)
    return pages


def page_from_fields(source_name: str, fields: Mapping[str, str]) -> Page:
    """Read a page that is in no file as if it were a table's row, with the keys as its headings."""
    columns = Columns(REQUIRED, OPTIONAL, {}, ALIASES)
    row = columns.row(fields["id"], list(fields.values()), columns.locate(list(fields)))
    return _from_row(source_name, row, {})


def refuse_all(problems: Sequence[str]) -> None:
    if problems:
        more = [f"… and {len(problems) - PROBLEMS_SHOWN} more."] if len(problems) > PROBLEMS_SHOWN else []
        raise InvalidInput("\n".join([*problems[:PROBLEMS_SHOWN], *more]))


def _is_table_as_text(file: Path, mapping: Mapping[str, str]) -> bool:
    """Excel saves "Unicode Text" as .txt, with tabs between the cells."""
    if file.suffix.lower() != ".txt":
        return False
    first_line = read_text(file).lstrip()[:2000].partition("\n")[0]
    return Columns(REQUIRED, OPTIONAL, mapping, ALIASES).suffice(re.split(f"[{SEPARATORS}]", first_line))


def _from_document(file: Path, relative: str, mapping: Mapping[str, str], marks: Marks) -> Page:
    document = READERS[file.suffix.lower()](_clean(read_text(file, MAX_DOCUMENT_BYTES)))
    columns = Columns(REQUIRED, OPTIONAL, mapping, ALIASES)
    row = columns.row("", list(document.fields.values()), columns.locate(list(document.fields)))
    folders = [_clean(part) for part in Path(relative).parent.parts]
    stem = _clean(file.stem)
    defaults = {"id": stem, "title": re.sub(r"[-_]+", " ", stem), "section": " / ".join(folders)}
    line = _lines(row.values | {name: default for name, default in defaults.items() if not row.values[name]})
    page = Page(_clean(relative), _clean(relative), line["id"], "/".join([*folders, line["id"]]))
    return _filled(page, line, document.text, read_marks(row) | marks)


def _from_row(relative: str, row: Row, marks: Marks) -> Page:
    line = _lines(row.values | {"id": as_id(row.values["id"])})
    if re.fullmatch(r"\d[.,]\d+E\+\d\d", line["id"]):
        raise InvalidInput(f"A spreadsheet has rounded the id to {line['id']}. Import the export as it first came.")
    # With a separator missing, the mark of an internal article would slip into another column.
    if lost := sorted(row.cut_off.intersection(STATUS_COLUMNS)):
        raise InvalidInput(f"The row ends before its {lost[0]!r} cell. Add the separator, even if the cell is empty.")
    if "id" not in row.given:
        line["id"] = "-".join(re.findall(r"\w+", row.values["title"].casefold()))[:150] or "untitled"
    # Translations share an id.
    longer_id = "/".join(filter(None, [read_language(line["language"]), line["id"]]))
    page = Page(_clean(relative), f"{_clean(relative)}, {row.place}", line["id"], longer_id)
    marks = read_marks(row) | marks
    try:
        return _filled(page, line, markup.cell_as_text(row.values["body"], line["url"]), marks)
    except TooLarge as refusal:
        return replace(page, cause=str(refusal))


def _filled(page: Page, line: Mapping[str, str], text: str, marks: Marks) -> Page:
    status = status_of(marks)
    if not text and status in ("published", "internal"):
        return replace(page, cause=NO_TEXT)
    if not line["title"]:
        return replace(page, cause="The title is empty.")
    article = Article(
        id=line["id"],
        title=line["title"],
        text=text,
        section=line["section"] or None,
        category=line["category"] or None,
        language=read_language(line["language"]),
        # A site generator's `url` is a path, which no customer could open.
        url=None if line["url"].startswith("/") else line["url"] or None,
        status=status,
    )
    why_internal = marks["internal"] if status == "internal" else ""
    return replace(page, article=article, states_status=bool(marks), why_internal=why_internal)


def _lines(values: Mapping[str, str]) -> dict[str, str]:
    return {name: " ".join(markup.printable(value).split()) for name, value in values.items() if name != "body"}


def _clean(text: str) -> str:
    return normalize("NFC", storable(text))
