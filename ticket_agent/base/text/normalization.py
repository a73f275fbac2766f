"""Unicode normalisation in linear time. Nothing else calls `unicodedata.normalize`."""

import re
import unicodedata
from itertools import pairwise
from typing import Literal

# Matches any long run of combining marks. Marks are not word characters, except for two half-width Japanese signs.
_LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{100}")
_ACCENTS = re.compile("[\u0300-\u036f]")


def normalize(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """Python sorts each run of combining marks in quadratic time, so a long run is normalised piece by piece.

    No language stacks a hundred marks on a letter, so the cuts change no real text.
    """
    if text.isascii():
        return text
    cuts = [0, *(run.end() for run in _LONG_RUN.finditer(text)), len(text)]
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts))


def without_accents(text: str) -> str:
    """The text in NFKD, less the accents of Latin, Greek and Cyrillic letters."""
    return _ACCENTS.sub("", normalize("NFKD", text))
