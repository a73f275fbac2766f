"""Reading one file into pages, each a possible article. A document is one page, and a table has one in each row."""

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
from ticket_agent.knowledge.importing import labels, markup
from ticket_agent.knowledge.importing.labels import SIGN_COLUMNS, STATUS_COLUMNS, Marks

READERS = {
    **dict.fromkeys([".md", ".markdown"], markup.read_markdown),
    **dict.fromkeys([".html", ".htm"], markup.read_html),
    ".txt": markup.read_plain,
}
SUFFIXES = (*READERS, *sorted(TABLES))
MAX_DOCUMENT_BYTES = 5_000_000
PROBLEMS_SHOWN = 20

# The JSON keys under which an export nests the contents of a category or a folder.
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
    # "html url" comes first because a Zendesk export also has `url`, which is the address in its API.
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
    # `file` is the path within the source. `place`, for messages, adds the row of a table.
    file: str
    place: str
    id: str
    # The id to take if another page has the same one.
    longer_id: str
    # None if the page cannot be used. `cause` then says why.
    article: Article | None = None
    cause: str = ""
    states_status: bool = False
    # Why the article is internal, in words that can follow "because". Empty if it is not.
    why_internal: str = ""


def read_pages(root: Path, relative: str, mapping: Mapping[str, str]) -> list[Page]:
    """Raises a `Refusal` if the file cannot be read, or if any row of a table is malformed."""
    file = root / relative
    folders = [root.resolve().name, *Path(relative).parent.parts]
    try:
        if file.suffix.lower() in READERS and not _is_table_as_text(file, mapping):
            return [
                _from_document(file, relative, mapping, labels.document_marks(file.stem) | labels.folder_marks(folders))
            ]
    except Refusal as refusal:
        raise InvalidInput(f"{file}: {refusal}") from None
    # A table holds many articles, so its name is read like the name of a folder.
    marks = labels.folder_marks([*folders, file.stem])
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
    fields = _single_line_fields(
        row.values | {name: default for name, default in defaults.items() if not row.values[name]}
    )
    page = Page(_clean(relative), _clean(relative), fields["id"], "/".join([*folders, fields["id"]]))
    return _with_article(page, fields, document.text, labels.read_marks(row) | marks)


def _from_row(relative: str, row: Row, marks: Marks) -> Page:
    fields = _single_line_fields(row.values | {"id": as_id(row.values["id"])})
    if re.fullmatch(r"\d[.,]\d+E\+\d\d", fields["id"]):
        raise InvalidInput(f"A spreadsheet has rounded the id to {fields['id']}. Import the export as it first came.")
    # If a separator is missing, the cell that marks an article internal may have slipped into another column.
    if lost := sorted(row.cut_off.intersection(STATUS_COLUMNS)):
        raise InvalidInput(f"The row ends before its {lost[0]!r} cell. Add the separator, even if the cell is empty.")
    if "id" not in row.given:
        fields["id"] = "-".join(re.findall(r"\w+", row.values["title"].casefold()))[:150] or "untitled"
    # Translations of an article often share an id, so the language tells them apart.
    longer_id = "/".join(filter(None, [labels.read_language(fields["language"]), fields["id"]]))
    page = Page(_clean(relative), f"{_clean(relative)}, {row.place}", fields["id"], longer_id)
    marks = labels.read_marks(row) | marks
    try:
        return _with_article(page, fields, markup.cell_as_text(row.values["body"], fields["url"]), marks)
    except TooLarge as refusal:
        return replace(page, cause=str(refusal))


def _with_article(page: Page, fields: Mapping[str, str], text: str, marks: Marks) -> Page:
    status = labels.status_of(marks)
    if not text and status in ("published", "internal"):
        return replace(page, cause="The body is empty, or holds only a video or pictures.")
    if not fields["title"]:
        return replace(page, cause="The title is empty.")
    article = Article(
        id=fields["id"],
        title=fields["title"],
        text=text,
        section=fields["section"] or None,
        category=fields["category"] or None,
        language=labels.read_language(fields["language"]),
        # A site generator's `url` is a path, which no customer could open.
        url=None if fields["url"].startswith("/") else fields["url"] or None,
        status=status,
    )
    why_internal = marks["internal"] if status == "internal" else ""
    return replace(page, article=article, states_status=bool(marks), why_internal=why_internal)


def _single_line_fields(values: Mapping[str, str]) -> dict[str, str]:
    return {name: " ".join(markup.printable(value).split()) for name, value in values.items() if name != "body"}


def _clean(text: str) -> str:
    return normalize("NFC", storable(text))
