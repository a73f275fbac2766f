"""Turning Markdown and HTML into the plain text that a customer would be sent."""

import re
from dataclasses import dataclass
from html import unescape
from typing import Any
from urllib.parse import urljoin

import lxml.etree
import lxml.html
import yaml
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from markdown_it import MarkdownIt

from ticket_agent.base.errors import InvalidInput, TooLarge
from ticket_agent.knowledge.articles import LIMITS
from ticket_agent.knowledge.importing.hidden_html import hidden_elements

_markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
# Plain text can look like a tag, as in "set <port>". So a rarer tag counts only with an attribute that can hide it.
_HTML = re.compile(
    r"</(?:p|div|span|a|li|[uo]l|h[1-6]|b|i|strong|em|table|body)>|<(?:p|br ?/?)>"
    r"|<\w+(?: [^<>]{0,500})? (?:(?:style|class)=|hidden[ =>])",
    re.IGNORECASE,
)
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=]{200,}", re.ASCII)
# Parsing takes hundreds of bytes of memory for each piece of markup, so an oversized page is refused first.
LONGEST_MARKDOWN = 300_000
MOST_TAGS = 50_000
# Elements to drop. Struck-out text would read as still true, and a player holds only a message for old browsers.
_NOT_CONTENT = (
    "/html/body/header[not(.//h1)] | //nav | //footer | //script | //style | //noscript | //template | //*[@hidden]"
    " | //s | //del | //strike | //video | //audio | //iframe | //dialog[not(@open)]"
)
_STATUS_META = ("status", "visibility", "internal", "private", "draft")
_RESTRICTING_LINE = re.compile(
    r'(?im)^[ \t]*"?(?:(?:status|visibility)"? ?: ?"?(?:draft|internal|private)|(?:draft|internal|private)"? ?: ?true)'
    r'"?,? *$'
)


@dataclass(frozen=True)
class Document:
    # The title, status and other fields, from the front matter or the HTML page's head.
    fields: dict[str, str]
    text: str


def read_markdown(source: str) -> Document:
    fields, body = _front_matter(source)
    if len(body := _EMBEDDED_FILE.sub("", body)) > LONGEST_MARKDOWN:
        raise TooLarge(f"The Markdown is over {LONGEST_MARKDOWN:,} characters long. Split it.")
    return _document_of(_parse(_markdown.render(body)), fields)


def read_html(source: str) -> Document:
    fields, body = _front_matter(source)
    page = _parse(body)
    found = {"language": page.get("lang", ""), "url": page.xpath("string(//link[@rel='canonical']/@href)")}
    for meta in reversed(page.xpath("//meta[@name]")):
        if (name := meta.get("name").strip().lower()) in _STATUS_META:
            found[name] = meta.get("content", "")
    if not page.xpath("//h1"):
        found["title"] = page.xpath("string(//head/title)")
    return _document_of(page, {name: str(value) for name, value in found.items() if value} | fields)


def read_plain(source: str) -> Document:
    """The first line is the title, if more follows it."""
    fields, body = _front_matter(source)
    first, _, rest = body.strip().partition("\n")
    if "title" in fields or not rest.strip() or len(first) > 200:
        return Document(fields, _tidy(body))
    return Document(fields | {"title": first}, _tidy(re.sub(r"\A[=-]{3,}\n", "", rest)))


def cell_as_text(cell: str, url: str) -> str:
    """The body in a table's cell as plain text. Help centres export HTML, and anything else is taken as written."""
    if cell.startswith("&lt;"):  # escaped once more on its way into the file
        cell = unescape(cell)
    return _text(_parse(cell), url) if _HTML.search(cell) else _tidy(cell)


def printable(text: str) -> str:
    return _CONTROLS.sub("", text)


def _front_matter(source: str) -> tuple[dict[str, str], str]:
    source = source.lstrip()
    if source.startswith("+++"):
        raise InvalidInput("The front matter is TOML. Write it as YAML, between two lines of ---.")
    match = _FRONT_MATTER.match(source)
    if not match:
        # If broken front matter were read as text, an article that it marks internal would be published.
        if re.match(r"---\s*\n\w+:", source):
            raise InvalidInput("The front matter has no closing line of ---.")
        if line := _RESTRICTING_LINE.search(source[:500].partition("```")[0]):
            raise InvalidInput(f"Put {line[0].strip()!r} in front matter: at the very top, between two lines of ---.")
        return {}, source
    try:
        # BaseLoader leaves every value as text: otherwise the language "no" is false, and the id 010 is 8.
        loaded = yaml.load(match[1].replace("\t", "  ").replace("\xa0", " "), yaml.BaseLoader) or {}
    except yaml.YAMLError, RecursionError:
        loaded = None
    if not isinstance(loaded, dict):
        raise InvalidInput("The front matter is not lines of `name: value`. Put quotes around a value with a colon.")
    _refuse_overlooked_status(match[1], loaded)
    # Only the first item of a list counts, and nested values are ignored.
    values = {name: value[0] if isinstance(value, list) and value else value for name, value in loaded.items()}
    fields = {name.lower(): value for name, value in values.items() if isinstance(value, str)}
    return {name: value for name, value in fields.items() if value not in ("", "~", "null")}, source[match.end() :]


def _refuse_overlooked_status(front_matter: str, loaded: dict[str, Any]) -> None:
    """Refuses a status that is nested, overridden or in a list. Ignoring it would publish the article."""
    for line in _RESTRICTING_LINE.finditer(front_matter):
        name, _, value = (part.strip(' \t",') for part in line[0].partition(":"))
        if loaded.get(name) != value:
            raise InvalidInput(f"Give {line[0].strip()!r} once in the front matter, and not beneath another name.")
    for name, value in loaded.items():
        if name.lower() in ("status", "visibility") and not isinstance(value, str) and len(value) > 1:
            raise InvalidInput(f"The front matter gives several values under {name!r}. Give one.")


def _parse(html: str) -> Any:
    if html.count("<") > MOST_TAGS:
        raise TooLarge(f"The page has over {MOST_TAGS:,} tags. Split it.")
    html = _EMBEDDED_FILE.sub("", html)
    # The text is already decoded, so state the encoding and override whichever one the page declares.
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True)
    try:
        page = lxml.html.document_fromstring(html.encode(), parser)
    except lxml.etree.ParserError:  # it has no content
        return lxml.html.document_fromstring("<p></p>")
    if any(error.level == lxml.etree.ErrorLevels.FATAL for error in parser.error_log):
        raise TooLarge("The HTML is nested too deeply to be read whole.")
    # lxml reads control characters, and then refuses to move text that holds one.
    for element in page.iter(lxml.etree.Element):
        element.text, element.tail = printable(element.text or ""), printable(element.tail or "")
    try:
        hidden = hidden_elements(page)
    except RecursionError:
        raise TooLarge("The styles are nested too deeply to be read.") from None
    for element in dict.fromkeys([*hidden, *page.xpath(_NOT_CONTENT)]):
        if element is not page:
            element.drop_tree()
    return page


def _document_of(page: Any, fields: dict[str, str]) -> Document:
    """The first heading is the title unless the fields give one, and is not repeated in the text."""
    articles = page.xpath("//article")
    content = next(iter((articles if len(articles) == 1 else []) + page.xpath("//main")), page)
    for heading in (content.xpath(".//h1") or page.xpath("//h1 | /html/body/*[1][self::h2 or self::h3]"))[:1]:
        title = " ".join(heading.text_content().split())
        if title and fields.get("title", title).casefold() == title.casefold():
            fields = {"title": title} | fields
            heading.drop_tree()
    return Document(fields, _text(content, fields.get("url", "")))


def _text(content: Any, url: str) -> str:
    _refuse_long(content.text_content())
    for link in content.xpath(".//a[@href]"):
        try:
            address = printable(urljoin(url, link.get("href").strip()))
        except ValueError:
            continue
        shown = address.removeprefix("mailto:")
        if address.startswith(("http://", "https://", "mailto:")) and shown not in link.text_content():
            link.tail = f" ({shown}){link.tail or ''}"
    # Mark superscript digits. Joined to the number before them, they would turn $5.99 into $599.
    for raised in content.xpath(".//sup"):
        if (digits := raised.text_content().strip()).isdigit():
            previous = raised.getprevious()
            before = raised.getparent().text if previous is None else previous.tail or previous.text_content()
            is_cents = len(digits) == 2 and re.search(r"[$€£¥] ?[\d,]+$", (before or "")[-20:])
            mark = "." if is_cents else "" if (before or "").endswith((".", ",")) and len(digits) == 2 else "^"
            raised.text = mark + (raised.text or "")
    # Columns lined up with spaces fall apart in mail and chat.
    for row in content.xpath(".//tr"):
        for cell in row[:-1]:
            cell.tail = " | "
    for part in content.xpath(".//table | .//tr | .//td | .//th"):
        part.tag = {"table": "p", "tr": "div"}.get(part.tag, "span")
    text = Inscriptis(content, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    return _tidy(re.sub(r"(?m)^ {1,2}(?=\d+\. )", "", re.sub(r"(?m)^  \* ", "- ", text)))


def _refuse_long(text: str) -> None:
    """A cheap check of the length before the costly conversion. White space is not counted, as it may be removed."""
    if len(text) - sum(map(text.count, " \t\n\xa0")) > LIMITS["text"]:
        raise TooLarge(f"The body is over {LIMITS['text']:,} characters long.")


def _tidy(text: str) -> str:
    _refuse_long(text)
    lines = (line.rstrip() for line in printable(text).replace("\xa0", " ").split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
