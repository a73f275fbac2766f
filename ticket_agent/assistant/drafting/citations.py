"""Turns a model's answer into plain text, with and without its citations."""

import re

CITATION = re.compile(r"\[(\d{1,3})\]")

_LABEL = r"(?:\^|(?:sources?|来源|资料)[ :：]{0,2})"
_NUMBERS = r"\d{1,3}(?: ?[,，、;] ?\d{1,3}){0,9}"
_AS_WRITTEN = re.compile(rf"[\[【［]{_LABEL}?({_NUMBERS})[\]】］]|[(（]{_LABEL}({_NUMBERS})[)）]", re.IGNORECASE)
_SOURCE_LIST = re.compile(
    r"\n(?:sources?|references?|来源|参考资料)[:：](?:\s*(?:- )?\[\d+\][^\n]*+)++\Z", re.IGNORECASE
)
_WITH_SPACE = re.compile(r" ?\[\d{1,3}\](?:,? ?\[\d{1,3}\])*")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?:mailto:)?([^\s()]{1,500})\)")
_MARKDOWN_MARKS = re.compile(r"\*\*|`+|^#{1,6} ", re.MULTILINE)
# Invisible characters could hide a number or a link from the checks. Joiners stay for the scripts that need them.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]|(?<=[ -~])[\u200c\u200d]"
)


def tidy(answer: str) -> str:
    """Removes Markdown and invisible characters, and writes every citation as `[n]`."""
    text = _MARKDOWN_MARKS.sub("", _INVISIBLE.sub("", answer))
    text = _MARKDOWN_LINK.sub(_plain_link, text)
    text = _AS_WRITTEN.sub(lambda found: "".join(f"[{int(n)}]" for n in re.findall(r"\d+", found[0])), text)
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    return _SOURCE_LIST.sub(lambda found: " " + "".join(re.findall(r"\[\d+\]", found[0])), text).strip()


def cited_numbers(cited_text: str) -> list[int]:
    return list(dict.fromkeys(int(number) for number in CITATION.findall(cited_text)))


def renumber(cited_text: str, order: list[int]) -> str:
    """Renumbers citations by their position in `order`. Any other is dropped, as it would point at a wrong source."""
    return CITATION.sub(
        lambda found: f"[{order.index(int(found[1])) + 1}]" if int(found[1]) in order else "", cited_text
    )


def without_citations(cited_text: str) -> str:
    return _WITH_SPACE.sub("", cited_text).strip()


def _plain_link(link: re.Match[str]) -> str:
    label, target = link.groups()
    if label.isdigit():
        return f"[{label}]"
    return target if label == target else f"{label} ({target})"
