"""Comparing texts by their words, since mail programs wrap, mark and link what they repeat."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

# Chinese, Japanese and Thai may be wrapped between any two characters. A tick or an emoji can be a whole answer.
_ALONE = "\u0e00-\u0e7f\u2190-\u2bff\u3040-\u9fff\U0001f000-\U0001faff"
_WORD = re.compile(rf"[{_ALONE}]|[^\W_{_ALONE}]+")
# The target of a link and the name of a picture, which programs add when they make plain text of HTML.
_ADDED = re.compile(r"<(?:https?|mailto|tel):[^<>]{0,2000}>|\(https?:[^()\s]{0,300}\)|\[(?:image|cid):[^\[\]]{0,200}\]")
# Mail filters rewrite links, so all links count as one word.
_LINK = re.compile(r"https?://[!-~]+")
# This padding stands before a text's first word.
START = ["", ""]


def comparable_words(text: str) -> list[str]:
    return _WORD.findall(_LINK.sub(" link ", _ADDED.sub(" ", text)).replace("&nbsp;", " ").casefold())


def says_more(text: str, than: str) -> bool:
    """Whether `than` lacks much of `text`, or much of one line, which a long shared footer would otherwise hide."""
    known = set(comparable_words(than))
    lines = [comparable_words(line) for line in text.split("\n")]
    for words in lines:
        missing = [word for word in words if word not in known]
        if _is_much(missing, words) and (len(missing) >= 3 or any(word.isdigit() for word in missing)):
            return True
    everything = [*chain(*lines)]
    return _is_much([word for word in everything if word not in known], everything)


def _is_much(some: list[str], words: list[str]) -> bool:
    return 3 * sum(map(len, some)) > sum(map(len, words))


class KnownText:
    """The text of a thread's messages, kept as the set of all runs of three words."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._runs = {run for text in texts for run in _runs(START + comparable_words(text))}

    def has(self, words: Sequence[str]) -> bool:
        """Whether the words occur in this order. Fewer than three prove nothing, since "No" is in most threads."""
        return len(words) >= 3 and all(run in self._runs for run in _runs(words))


def _runs(words: Sequence[str]) -> Iterable[tuple[str, str, str]]:
    return zip(words, words[1:], words[2:], strict=False)
