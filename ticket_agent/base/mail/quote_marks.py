"""Where a mail quotes, by the marks that mail programs leave: ">", attributions and copied headers."""

import re
from dataclasses import dataclass, field
from itertools import count, takewhile

from ticket_agent.base.mail import phrases

# A longer line counts as prose and is not matched, which keeps every pattern here cheap.
_LONGEST_MARKER = 400
_LONGEST_EXCERPT = 12
# Testing a line for an attribution is slow, so only this many are tested in a quotation. Later ones stay as text.
_MOST_ATTRIBUTIONS = 500
_CLOCK = re.compile(r"\d[:h.]\d\d\b|\d時\d")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d[/.-]\d\d?[/.-]\d\d")
_EMAIL = re.compile(r"\w@[\w-]+\.\w")
_RULE = re.compile(r"[-_=*—]{5,}")
_COLON = (":", "：")
_LABELS = (phrases.FROM, phrases.SENT, phrases.DATE, phrases.TO, phrases.SUBJECT)


@dataclass
class Passage:
    """The writer's own lines, and what they quote below them."""

    own: list[str] = field(default_factory=list)
    quoted: list[str] = field(default_factory=list)
    # Outlook and others put no ">" before the history, which then runs to the end of the mail.
    is_marked: bool = True


def passages_of(text: str, *, is_reply: bool) -> list[Passage]:
    lines = text.split("\n")
    passages = [Passage()]
    attributed = False
    at = 0
    while at < len(lines):
        line, passage = _marker(lines[at]), passages[-1]
        if phrases.FORWARDED.match(line.lstrip("> ")) and not (attributed and _is_quoted(line)):
            passage.own += [re.sub(r"^> ?", "", forwarded) for forwarded in lines[at:]]
            break
        if _is_quoted(lines[at]):
            end = _end_of_quote(lines, at)
            attributed = _drop_attribution(passage.own) or attributed or _opens_with_attribution(lines[at : at + 8])
            if not attributed and _is_excerpt(passage.own, lines, at, end, is_reply):
                passage.own += lines[at:end]
            else:
                passage.quoted = lines[at:end]
                passages.append(Passage())
            at = end
        elif line and _starts_history(lines, at, is_reply):
            if phrases.ORIGINAL.match(line) and _is_quoted(_next_line(lines, at + 1)):
                attributed = True
                at += 1
                continue
            passage.own, passage.quoted, passage.is_marked = _above_history(passage.own, line), lines[at:], False
            break
        else:
            passage.own.append(lines[at])
            at += 1
    return passages


def quoted_mails(quoted: list[str]) -> list[list[str]]:
    """The lines of each mail in a quotation, without their ">" and without the headings between the mails."""
    lines = [line.lstrip("> \t") for line in quoted]
    mails: list[list[str]] = [[]]
    in_headers, tries = False, count()
    for at, line in enumerate(lines):
        marker = _marker(line)
        # Cc and the like, and the rest of a wrapped header, stand directly below a known one.
        goes_on = bool(at and lines[at - 1]) and _is_header(marker, lines[at - 1])
        in_headers = (in_headers and (not line or goes_on or _is_labelled(marker))) or _is_header_block(lines, at, True)
        if not (in_headers or phrases.ORIGINAL.match(marker) or _RULE.fullmatch(marker)):
            mails[-1].append(line)
            may_attribute = marker.endswith((*_COLON, ">", "--")) and next(tries) < _MOST_ATTRIBUTIONS
            if not (may_attribute and _drop_attribution(mails[-1])):
                continue
        if mails[-1]:
            mails.append([])
    return mails


def _above_history(own: list[str], opening: str) -> list[str]:
    if phrases.WROTE.search(opening):
        with_opening = [*own, opening]
        own = with_opening if _drop_attribution(with_opening) else own
    while own and (not own[-1].strip() or _RULE.fullmatch(own[-1].strip())):
        own.pop()
    return own


def _marker(line: str) -> str:
    return line.strip(" \t\u200b\u200e\u200f") if len(line) <= _LONGEST_MARKER else ""


def _is_quoted(line: str) -> bool:
    return line.lstrip().startswith(">")


def _next_line(lines: list[str], at: int) -> str:
    return next((line for line in lines[at : at + 6] if line.strip()), "")


def _end_of_quote(lines: list[str], at: int) -> int:
    while at < len(lines) and (_is_quoted(lines[at]) or not lines[at].strip()):
        at += 1
    return at


def _is_excerpt(kept: list[str], lines: list[str], start: int, end: int, is_reply: bool) -> bool:
    """Whether a quotation belongs to the writer's own message, as a pasted error does, and is not earlier mail."""
    # Alone, ">From " is a line that an mbox escaped, and ">5 kg" is a comparison.
    if re.match(r">(?:From |[\d=$€£])", lines[start]) and not "".join(lines[start + 1 : end]).strip():
        return True
    introduced = _next_line(kept[-3:][::-1], 0).endswith(_COLON) and end - start <= _LONGEST_EXCERPT
    return introduced or (not is_reply and end < len(lines) and lines[end].strip() != "--")


def _clues(text: str) -> int:
    return sum(bool(pattern.search(text)) for pattern in (_CLOCK, _YEAR, _EMAIL))


def _is_attribution(text: str) -> bool:
    """Recognises a line such as "On Monday, Ana wrote:", in an unknown language by its date, time and address."""
    if not text:
        return False
    if phrases.WROTE.search(text):
        if text.rstrip("-* ").endswith(_COLON):
            return bool(_clues(text) or phrases.OPENING.match(text)) or len(text.split()) <= 4
        return _clues(text) >= 2
    if text.endswith(_COLON):
        return _clues(text) >= 2 and (bool(_EMAIL.search(text)) or text[0].isdigit())
    return text.endswith(">") and _clues(text) >= (2 if text[0].isdigit() else 3)


def _drop_attribution(kept: list[str]) -> bool:
    """Removes an attribution from the end of `kept`, if there is one. It may be wrapped, with new text right above."""
    end = len(kept)
    while end and len(kept) - end < 6 and not kept[end - 1].strip():
        end -= 1
    start = None
    for first in range(end - 1, max(end - 5, -1), -1):
        line = _marker(kept[first])
        if not line or (first < end - 1 and line.endswith(("?", "!", "。"))):
            break
        if not _is_attribution(_marker(" ".join(part.strip() for part in kept[first:end]))):
            continue
        opens = phrases.OPENING.match(line) and (first == end - 1 or _clues(line))
        if start is None or (opens and _YEAR.search(line)) or line.endswith("<"):
            start = first
        if start == first and opens and not _is_continuation(kept, first):
            break
    if start is not None:
        del kept[start:]
    return start is not None


def _is_continuation(kept: list[str], at: int) -> bool:
    """Whether the line starts with a time, and so continues the line above it, which holds the date."""
    return at > 0 and not _YEAR.search(kept[at]) and bool(re.match(r"\d", kept[at]))


def _opens_with_attribution(quote: list[str]) -> bool:
    lines = [_marker(line).lstrip("> ") for line in quote]
    return _is_attribution(_next_line(lines, 0)) or any(_is_header_block(lines, at, True) for at in range(2))


def _starts_history(lines: list[str], at: int, is_reply: bool) -> bool:
    line = _marker(lines[at])
    if phrases.ORIGINAL.match(line) or _is_header_block(lines, at, is_reply):
        return True
    # Some programs write an attribution and then do not mark what they quote.
    if not (line.endswith((*_COLON, "--")) and phrases.WROTE.search(line)):
        return False
    whole = f"{_marker(lines[at - 1])} {line}" if at and lines[at - 1].rstrip().endswith("<") else line
    return _clues(whole) >= (2 if is_reply else 3) and not _is_quoted(_next_line(lines, at + 1))


def _is_header_block(lines: list[str], at: int, is_reply: bool) -> bool:
    """Recognises From, Sent, To and Subject as Outlook copies them. An itinerary or a form has only some of these."""
    # Some programs put the date or subject before From. The writer's own "Date: 5 May" stands further off.
    leading = takewhile(_is_labelled, map(_marker, lines[at : at + 5]))
    if not any(map(phrases.FROM.match, leading)):
        return False
    block: list[str] = []
    for line in filter(None, map(_marker, lines[at : at + 12])):
        if not _is_header(line, block[-1] if block else ""):
            break
        block.append(line)
    sender, sent, date, to, subject = (any(map(label.match, block)) for label in _LABELS)
    if not (sender and (subject or _EMAIL.search(" ".join(block)))):
        return False
    return sent or (date and to and subject) or (is_reply and date + to + subject >= 2)


def _is_labelled(line: str) -> bool:
    return any(label.match(line) for label in _LABELS)


def _is_header(line: str, above: str) -> bool:
    """Whether the line is a header, or the rest of a wrapped header."""
    return bool(re.match(r"[^:：]{1,24}[:：]", line)) or "@" in line or len(above) > 60
