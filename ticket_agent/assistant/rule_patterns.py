"""Reading what is typed into a rule: lists of senders, and the words of a subject."""

import re
import unicodedata

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.text.normalization import normalize

# These scripts put no space between words or, in Korean, before an ending. Each character counts as a word.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_SENDER = re.compile(r"(?:mailto:)?([^@*:]*@[\w-]+(?:\.[\w-]+)*)\.?")
_QUOTED_NAME = re.compile(r'"[^"]*"(?=\s*<)|\([^()]*\)')


def read_senders(text: str) -> list[str]:
    """The addresses and domains in a list as mail programs write it, such as `News <a@x.example>, @y.example`."""
    senders, stray = [], ""
    for word in re.findall(r"<[^<>]*>|[^\s<>,;、]+", _QUOTED_NAME.sub(" ", normalize("NFKC", text).casefold())):
        sender = _SENDER.fullmatch(word.strip("<>'\" "))
        if not sender:
            stray = stray or word
            continue
        # Other words are allowed only as the name before an address in angle brackets.
        if stray and (not word.startswith("<") or ("@" in stray and stray != "@")):
            break
        senders.append(sender[1])
        stray = ""
    if stray or not senders:
        raise InvalidInput(
            f"“{stray or text}” is not a sender. Write ana@example.com, or @example.com for a whole domain."
        )
    return list(dict.fromkeys(senders))


def spaced_words(text: str) -> str:
    """Puts one space around each word and each sign, so that searching for a substring finds only whole words."""
    spaced, in_word = [], False
    for character in normalize("NFKC", text).casefold():
        kind = unicodedata.category(character)
        if kind.startswith("M"):
            # An accent or a vowel sign belongs to the letter before it.
            spaced.append(character)
        elif kind != "Cf":
            is_letter = character.isalnum() and not unicodedata.name(character, "").startswith(_UNSPACED)
            spaced.append(character if is_letter and in_word else f" {character}")
            in_word = is_letter
    return f" {' '.join(''.join(spaced).split())} "
