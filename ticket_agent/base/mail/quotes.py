"""Finding the new text in a reply. In doubt text is kept, because a lost answer costs more than a repeated one."""

import re
from collections.abc import Iterator

from ticket_agent.base.mail import phrases
from ticket_agent.base.mail.quote_marks import Passage, quoted_mails
from ticket_agent.base.mail.word_matching import START, KnownText, comparable_words

_LONGEST_QUESTION = 4
_ASKS = re.compile("[?？؟]")
# The line above a signature.
_DASHES = "--"
# A server's warning opens with a bracket or a label in capitals. Microsoft's own has this link in every language.
_BANNER = re.compile(r"^(?:\[|\W{0,9}[A-Z][A-Z -]{3,30}[:*])|aka\.ms/LearnAboutSenderIdentification")
# A server's notice has at least this many characters. Anything shorter around a quoted mail may well be an answer.
_SHORTEST_NOTICE = 70
# If a mail's only answer has this many characters, it makes sense without its question.
_STANDS_ALONE = 300


def new_text(passages: list[Passage], thread: KnownText | None = None) -> str:
    """Quoted lines that are not in the `thread` are kept. Without a thread, only the mail's own marks are used."""
    below = [next(filter(None, map(str.strip, passage.own)), _DASHES) for passage in passages[1:]]
    # What follows a line of dashes or underscores is a signature or a footer.
    answered = [len(line) == 1 or bool(line.strip("-_")) for line in below] + [False]
    interleaved = any(answered) and sum(bool(passage.quoted) for passage in passages) > 1
    wrote_above = not _may_hold_answers(passages[0].own) if passages else False
    kept: list[str] = []
    for number, passage in enumerate(passages):
        kept += passage.own
        if not passage.is_marked and thread is None:
            kept += ["", *passage.quoted] if _may_hold_answers(kept) else []
            continue
        mails = quoted_mails(passage.quoted) if thread or answered[number] else []
        additions = [
            line for one in mails if thread for line in _additions(one, thread, passage, wrote_above=wrote_above)
        ]
        kept += ["", *additions]
        if answered[number]:
            lines = next(filter(any, mails), [])
            question = _question_in(lines[: lines.index(_DASHES)] if _DASHES in lines else lines)
            # Below the last quotation there may be just a greeting, or an answer to the whole mail.
            is_all = len(question) == sum(bool(line.strip("> ")) for line in passage.quoted)
            is_asked = (interleaved and (is_all or passages[number + 1].quoted)) or _ASKS.search(" ".join(question))
            if is_asked and (sum(answered) > 1 or len(_joined(passages[number + 1].own)) < _STANDS_ALONE):
                kept += [line for line in question if line not in additions]
            else:
                kept.append("")
    return _joined(kept)


def _may_hold_answers(above: list[str]) -> bool:
    """Whether the writer may have typed answers into the history below. Without ">" marks, it must then be kept."""
    own = _joined(above)
    return not own or bool(phrases.ANSWERS_BELOW.search(own[:600]))


def _additions(lines: list[str], thread: KnownText, passage: Passage, *, wrote_above: bool) -> Iterator[str]:
    """Yields the lines of one quoted mail that are new to the thread, each after the question that it answers."""
    worded = {at: words for at, words in enumerate(map(comparable_words, lines)) if words}
    added = list(_new_lines(worded, thread))
    known = sorted(worded.keys() - added)
    if not known:
        # This mail is new to the thread, so it is something that the writer quotes and not their own words.
        yield from ("> " * passage.is_marked + line for line in lines if added)
        return
    if wrote_above:
        if _is_banner(lines[: known[0]]):
            added = [at for at in added if at > known[0]]
        if not passage.is_marked and _is_footer(lines, known[-1]):
            added = [at for at in added if at < known[-1]]
    shown = 0
    for at in added:
        question = _question_in(lines[shown:at])
        # An answer that was typed behind its question is on the same line, so that line needs nothing above it.
        starts_sentence = question and (not lines[at - 1] or question[-1].endswith((".", ",", "?")))
        if question and not (starts_sentence and _ASKS.search(lines[at].rstrip()[:-1])):
            yield from ["", *question]
        elif shown and shown < at:
            yield ""
        # The writer's words lose their ">", since triage and search skip quoted lines.
        yield lines[at]
        shown = at + 1


def _new_lines(worded: dict[int, list[str]], thread: KnownText) -> Iterator[int]:
    """Takes each line's words by line number, and yields the numbers of the lines that are new to the thread."""
    before, following = START, [*worded.values(), []][1:]
    for number, ((at, words), after) in enumerate(zip(worded.items(), following, strict=True)):
        # An answer may repeat words of its question, so a line must also fit in with one of its neighbours.
        if thread.has(before + words):
            before = (before + words)[-2:]
        elif (after and thread.has(words + after[:2])) or (number == 0 and thread.has(words)):
            before = words[-2:]
        else:
            # Match the next line as a continuation of the known start of this line.
            for word in words:
                if not thread.has([*before, word]):
                    break
                before = [before[-1], word]
            yield at


def _is_banner(above: list[str]) -> bool:
    """Whether the lines above a quoted mail are a mail server's warning that it came from outside."""
    text = " ".join(above).strip()
    return len(text) >= _SHORTEST_NOTICE and bool(_BANNER.search(text))


def _is_footer(lines: list[str], last: int) -> bool:
    """Whether what follows the last line of a quoted mail is a server's disclaimer, which stands below the sign-off."""
    signed = _DASHES in lines[:last] or (len(lines[last].split()) <= 4 and lines[last][-1].isalpha())
    return signed and len(" ".join(lines[last + 1 :]).strip()) >= _SHORTEST_NOTICE


def _question_in(lines: list[str]) -> list[str]:
    """The last paragraph as a quotation, or as much of it as holds its last question."""
    question: list[str] = []
    for line in reversed(lines):
        is_earlier = _ASKS.match(line[-1:]) and _ASKS.search(" ".join(question))
        if question and (not line or is_earlier or len(question) == _LONGEST_QUESTION):
            break
        if line:
            question.insert(0, f"> {line}")
    return question


def _joined(lines: list[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
