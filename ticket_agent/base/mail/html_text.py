"""An HTML body as text, with quotations marked by ">" as in plain mail, so that one set of rules removes both."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import lxml.etree

# At worst, the time that the parser takes to match end tags grows with the square of the number of tags.
MOST_TAGS = 40_000

_UNSEEN = {"script", "style", "title", "template", "xml"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "ul", "ol"}
_LINES = {"div", "li", "tr", "table", "dt", "dd", "hr", "section", "article", "header", "footer", "address", "center"}
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_QUOTE_CLASS = re.compile(r"protonmail_quote|yahoo_quoted|zmail_extra")


class _Context(NamedTuple):
    hidden: bool = False
    quoted: bool = False
    preformatted: bool = False
    link: str = ""
    breaks: int = 0


class _Writer:
    """A target for lxml's parser that collects lines of text. It builds no tree, so nesting has no limit."""

    def __init__(self) -> None:
        self._open = [_Context()]
        self._lines: list[str] = []
        self._line: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        outer = self._open[-1]
        style, classes = attributes.get("style", ""), attributes.get("class", "")
        # Outlook makes a paragraph of every line.
        breaks = 1 if tag in _LINES or ("Mso" in classes and tag == "p") else 2 if tag in _PARAGRAPHS else 0
        self._break(breaks)
        # Gmail's button for indenting makes a blockquote without a border.
        quotes = tag == "blockquote" and "border:none" not in style.replace(" ", "")
        self._open.append(
            _Context(
                hidden=outer.hidden or tag in _UNSEEN or "hidden" in attributes or bool(_HIDDEN.search(style)),
                quoted=outer.quoted or quotes or bool(breaks and _QUOTE_CLASS.search(classes)),
                preformatted=outer.preformatted or tag in ("pre", "textarea") or "pre-wrap" in style,
                link=attributes.get("href", "").strip() if tag == "a" else "",
                breaks=breaks,
            )
        )
        if tag == "br":
            self._end_line()
        else:
            self.data({"li": "- ", "td": " ", "th": " ", "hr": "-" * 10}.get(tag, ""))

    def end(self, _tag: str) -> None:
        link = self._open[-1].link
        if link.startswith(("http://", "https://")) and len(link) <= 300:
            shown = "".join(self._line[-20:])
            if shown.strip() and link.partition("//")[2].rstrip("/") not in shown:
                self.data(f" ({link})")
        self._break(self._open[-1].breaks)
        if len(self._open) > 1:
            self._open.pop()

    def data(self, text: str) -> None:
        context = self._open[-1]
        if text and not context.hidden:
            first, *others = text.split("\n") if context.preformatted else [text]
            self._line.append(first)
            for line in others:
                self._end_line()
                self._line.append(line)

    def close(self) -> str:
        self._break(1)
        return "\n".join(self._lines)

    def _break(self, count: int) -> None:
        if count and any(piece.strip() for piece in self._line):
            self._end_line()
        elif count:
            self._line = []
        if count == 2 and self._lines and self._lines[-1].strip("> "):
            self._end_line()

    def _end_line(self) -> None:
        context = self._open[-1]
        text = "".join(self._line)
        self._lines.append("> " * context.quoted + (text if context.preformatted else " ".join(text.split())))
        self._line = []


def html_as_text(html: str) -> str:
    """The caller must limit the HTML to MOST_TAGS tags."""
    # The parser stops at </body> or </html>, but mail programs and gateways put text after them.
    html = re.sub(r"(?i)</(?:html|body)\s{0,9}>", "", html)
    parser = lxml.etree.HTMLParser(target=_Writer(), encoding="utf-8", huge_tree=True)
    return str(lxml.etree.fromstring(html.encode(), parser)) if html.strip() else ""
