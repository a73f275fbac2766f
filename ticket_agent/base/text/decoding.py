"""Turning the bytes of files and mail into text."""

import codecs
from collections.abc import Iterable
from contextlib import suppress

import webencodings

# Mail programs write the wider charset under the name of the narrower one.
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext", "euc_jp": "euc_jis_2004"}
_DOUBLE_BYTE = {"gb18030", "cp932", "cp949", "big5hkscs", "euc_jis_2004"}


def detect_encoding(data: bytes, among: Iterable[str] | None = None) -> str:
    """Chooses among the given encodings, or else among those of today's web."""
    import chardet  # Imported here because it is large, and most processes never need it.

    era = chardet.EncodingEra.ALL if among else chardet.EncodingEra.MODERN_WEB
    size = len(data) + 1  # The encoding must fit all the data, and not only its start.
    found = chardet.detect(data, encoding_era=era, include_encodings=among, max_bytes=size, no_match_encoding=None)
    return found["encoding"] or "utf-8"


def decode_mail(data: bytes, charset: str | None = None) -> str:
    """Decodes mail, whose charset label may be missing or wrong.

    chardet cannot take a label as a hint, and alone it misreads short text such as a name. So the label is believed
    unless the bytes are UTF-8, begin with a byte-order mark, or make little sense in the labelled charset.
    """
    codec = _codec(charset) if charset else None
    if not data.isascii():
        with suppress(UnicodeDecodeError):
            text = data.decode("utf-8-sig")
            # A few double-byte characters can be valid UTF-8 by chance, but then they decode to below U+0800.
            if codec not in _DOUBLE_BYTE or max(text, default="") >= "\u0800":
                return text
    # Japanese mail without a label gives itself away by this escape sequence.
    text = data.decode(codec or ("iso2022_jp_ext" if b"\x1b$B" in data else "utf-8"), "replace")
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    if text.count("\ufffd") * 4 <= foreign and not data.startswith((codecs.BOM_LE, codecs.BOM_BE)):
        return text
    # Many lines of ASCII, such as an HTML mail's styles, would outweigh the lines that show the charset.
    sample = b"\n".join(line for line in data[:1_000_000].split(b"\n") if not line.isascii())[:20_000]
    return data.decode(detect_encoding(sample), "replace")


def _codec(charset: str) -> str | None:
    """Python's codec for a label. An ASCII label has none, because it says nothing about eight-bit text."""
    charset = charset.strip("\"' ").lower().removeprefix("unicode-1-1-")
    if "ascii" in charset or not charset.isascii():
        return None
    known = webencodings.lookup(charset)
    if known and known.name not in ("replacement", "x-user-defined"):
        return _WIDER.get(name := str(known.codec_info.name), name)
    # Mail also uses charsets that browsers refuse, such as UTF-7.
    from chardet.registry import lookup_encoding

    return lookup_encoding(charset)
