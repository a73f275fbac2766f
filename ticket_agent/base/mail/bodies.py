"""Which parts of a mail are its text, and which are files."""

import mimetypes
import re
from itertools import islice
from urllib.parse import unquote

from ticket_agent.base.mail.headers import decode_header, without_controls
from ticket_agent.base.mail.html_text import MOST_TAGS, html_as_text
from ticket_agent.base.mail.message import File
from ticket_agent.base.mail.mime import Part, Splitter, from_base64
from ticket_agent.base.mail.thumbnails import dimensions
from ticket_agent.base.mail.word_matching import says_more
from ticket_agent.base.text.decoding import decode_mail

LARGEST_FILE = 25 * 1024 * 1024
MOST_FILES = 100
# This limit is for all text parts together.
_MOST_TEXT_BYTES = 2_000_000
# A part still gets this much once the limits are used up, since a long mail often ends with its request.
_LEAST_BYTES, _LEAST_TAGS = 4_000, 100
_MOST_LINES = 20_000
CUT = "[Part of this mail is left out here, as it is too long. Open the original to read it.]"
_LARGEST_LOGO = 30_000
_LOGO_WIDTH, _LOGO_HEIGHT = 400, 150

ATTACHED_MAIL = {"message/rfc822", "message/global"}
_TEXT = {"text/plain", "text/html", "text/enriched", "text/markdown"}
_OTHER_RENDERINGS = {"text/x-amp-html", "text/watch-html"}
_SIGNATURE = re.compile(r"application/(?:x-)?(?:pkcs7-signature|pgp-signature|pgp-keys)")
_REPORT = re.compile(r"message/(?:global-)?(?:delivery-status|disposition-notification|headers)|text/rfc822-headers")
_EMBEDDED_IMAGE = re.compile(rb"data:(image/[\w.+-]{1,20});base64,([\w+/=\r\n]++)")


class Body:
    def __init__(self, root: Part) -> None:
        self.files: list[File] = []
        self.attached_mails: list[Part] = []
        self._bytes_left = _MOST_TEXT_BYTES
        self._tags_left = MOST_TAGS
        self._root = root
        self.text = _tidy(self._read(root))

    def _read(self, part: Part) -> str:
        if part.children:
            children = [child for child in part.children if child.content_type not in _OTHER_RENDERINGS]
            texts = [(child, self._read(child)) for child in children]
            if part.content_type == "multipart/alternative":
                return _best_alternative(texts)
            return "\n\n".join(text for _, text in texts if text.strip())
        name = decode_header(part.parameter("filename", "content-disposition") or part.parameter("name"), 1000)
        # A multipart without parts is a mail whose structure is broken, and its text is still worth showing.
        is_text = part.content_type in _TEXT or part.content_type.startswith("multipart/")
        if is_text and not part.is_attachment and (not name or part is self._root):
            return self._text(part)
        if part.content_type in ATTACHED_MAIL:
            self.attached_mails.append(part)
        if not _REPORT.fullmatch(part.content_type):
            inline = part.has("content-id") and not part.is_attachment
            self._keep(name, part.content_type, part.content(), inline=inline)
        return ""

    def _text(self, part: Part) -> str:
        content = part.content()
        is_html = part.content_type == "text/html" or re.match(rb"(?i)\s*+<(?:!doctype html|html)\b", content)
        charset = part.parameter("charset")
        if is_html:
            content = _EMBEDDED_IMAGE.sub(self._keep_embedded, content, count=MOST_FILES)
            declared = re.search(rb"(?i)charset=[\"']?([\w-]+)", content[:2000])
            charset = charset or (declared[1].decode() if declared else "")
        ends = _ends_of(content, max(self._bytes_left, _LEAST_BYTES), max(self._tags_left, _LEAST_TAGS) * bool(is_html))
        self._bytes_left -= sum(map(len, ends))
        texts = [re.sub(r"\r\n?", "\n", without_controls(decode_mail(end, charset))) for end in ends]
        if is_html:
            self._tags_left -= sum(text.count("<") for text in texts)
            texts = [html_as_text(text) for text in texts]
        elif part.parameter("format").lower() == "flowed":
            texts = [_unflowed(text, keep_space=part.parameter("delsp").lower() != "yes") for text in texts]
        return _around_cut(texts[0], texts[1]) if len(texts) > 1 else texts[0]

    def _keep_embedded(self, image: re.Match[bytes]) -> bytes:
        self._keep("", image[1].decode().lower(), from_base64(image[2]), inline=True)
        return b""

    def _keep(self, name: str, content_type: str, content: bytes, *, inline: bool) -> None:
        if not content.strip():
            return
        name = re.split(r"[/\\]", unquote(name) if re.search(r"%[C-E][0-9A-F]%", name) else name)[-1]
        name = without_controls(name).strip(". ")[-200:] or f"file{mimetypes.guess_extension(content_type) or ''}"
        decorative = bool(_SIGNATURE.fullmatch(content_type)) or name == "smime.p7s" or (inline and _is_logo(content))
        fits = len(content) <= LARGEST_FILE and len(self.files) < MOST_FILES
        self.files.append(File(name, content_type, content if fits else None, decorative))


def forwarded_text(attached: Part, splitter: Splitter) -> str:
    mail = splitter.split(attached.content())
    heading = [f"{name}: {decode_header(mail.get(name.lower()), 300)}" for name in ("From", "Date", "Subject")]
    return "\n".join(["---------- Forwarded message ----------", *heading, "", Body(mail).text])


def _best_alternative(texts: list[tuple[Part, str]]) -> str:
    """Prefers the plain text, which marks quotations better, unless the HTML that the writer saw says more."""
    filled = sorted((pair for pair in texts if pair[1].strip()), key=lambda pair: pair[0].content_type != "text/plain")
    if not filled:
        return ""
    plain, shown = filled[0][1], filled[-1][1]
    # Of two parts that are both cut, the one that was read first had more room.
    both_cut = CUT in plain and CUT in shown
    return shown if len(filled) > 1 and not both_cut and says_more(shown.replace(CUT, ""), plain) else plain


def _ends_of(content: bytes, most_bytes: int, most_tags: int) -> list[bytes]:
    """The content, or its start and its end if it is too long. Plain text has 0 for `most_tags`."""
    too_many_tags = 0 < most_tags < content.count(b"<")
    if len(content) <= most_bytes and not too_many_tags:
        return [content]
    # An even length keeps the characters of UTF-16 whole.
    half = min(most_bytes, len(content)) // 4 * 2
    start, end = content[:half], content[-half:]
    # In other double-byte charsets, only the start of a line is sure to be the start of a character.
    if b"\0" not in end:
        end = end[end.find(b"\n", 0, 1000) + 1 :]
    if not most_tags:
        return [start, end]
    start, backwards = (_first_tags(piece, most_tags // 2) for piece in (start, end[::-1]))
    return [start, backwards[::-1]]


def _first_tags(html: bytes, most: int) -> bytes:
    last = next(islice(re.finditer(b"<", html), most, None), None)
    return html[: last.end()] if last else html


def _around_cut(start: str, end: str) -> str:
    """Joins the two ends of a text around a notice of the cut. Within a quotation, the notice is quoted too."""
    mark = "> " * start.rstrip().rpartition("\n")[2].startswith(">")
    return f"{start}\n{mark}{CUT}\n{'' if end.startswith('>') else mark}{end}"


def _is_logo(content: bytes) -> bool:
    size = dimensions(content) if len(content) <= _LARGEST_LOGO else None
    return size is not None and size[0] <= _LOGO_WIDTH and size[1] <= _LOGO_HEIGHT


def _unflowed(text: str, *, keep_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next one of the same quotation depth."""
    pieces = []
    open_depth = None
    for line in text.split("\n"):
        rest = line.lstrip(">")
        depth = len(line) - len(rest)
        rest = rest.removeprefix(" ")
        if depth != open_depth or not rest:
            pieces.append("\n" + (">" * depth + " " if depth else ""))
        flows = rest.endswith(" ") and rest != "-- "
        pieces.append(rest[:-1] if flows and not keep_space else rest)
        open_depth = depth if flows else None
    return "".join(pieces)


def _tidy(text: str) -> str:
    text = without_controls(text).replace("\xa0", " ").strip()
    if text.count("\n") > _MOST_LINES:
        start, end = text.split("\n", _MOST_LINES // 2)[:-1], text.rsplit("\n", _MOST_LINES // 2)[1:]
        text = _around_cut("\n".join(start), "\n".join(end))
    lines = text.split("\n")
    return re.sub(r"[ \t]{80,}", " ", "\n".join(line.rstrip() for line in lines))
