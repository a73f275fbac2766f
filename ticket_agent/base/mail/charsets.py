"""Mail's bytes as text. Its charset labels are often missing, too narrow or wrong."""

import codecs
import re
from contextlib import suppress

import webencodings

# Mailers write the wider set under the narrower one's name.
_WIDER = {"gbk": "gb18030", "shift_jis": "cp932", "iso2022_jp": "iso2022_jp_ext", "euc_jp": "euc_jis_2004"}
# Used in mail, and unknown to browsers or barred by them.
_MAIL_ONLY = re.compile(r"utf-?7|utf-32(?:[bl]e)?|iso-2022-(?:kr|jp-[123])|hz-gb-2312|(?:cp|ibm)\d{3}")
_DOUBLE_BYTE = {"gb18030", "cp932", "cp949", "big5hkscs", "euc_jis_2004"}
_SAMPLE = 20_000


def decode(data: bytes, label: str | None = None) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and "32" not in (label or ""):
        return data.decode("utf-16", "replace")
    declared = _codec(label or "")
    if data.isascii():
        return data.decode(declared or ("iso2022_jp_ext" if b"\x1b$B" in data else "ascii"), "replace")
    with suppress(UnicodeDecodeError):
        text = data.decode("utf-8-sig")
        # Other sets are hardly ever valid UTF-8 by chance, except for a few double-byte characters.
        if declared not in _DOUBLE_BYTE or max(text, default="") >= "\u0800":
            return text
    text = data.decode(declared or "utf-8", "replace")
    damaged = text.count("\ufffd")
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    return text if damaged * 4 <= foreign else data.decode(_guess(data), "replace")


def _codec(label: str) -> str | None:
    label = label.strip("\"' ").lower().removeprefix("unicode-1-1-")
    if _MAIL_ONLY.fullmatch(label):
        with suppress(LookupError):
            return codecs.lookup(label).name
    # Whatever eight-bit text is labelled ASCII, the label does not tell its set.
    known = webencodings.lookup(label) if label.isascii() and "ascii" not in label else None
    if known is None or known.name in ("replacement", "x-user-defined"):
        return None
    name: str = known.codec_info.name
    return _WIDER.get(name, name)


def _guess(data: bytes) -> str:
    import chardet  # here, because little mail needs it and it is large

    telling = b"\n".join(line for line in data[: _SAMPLE * 50].split(b"\n") if not line.isascii())[:_SAMPLE]
    return chardet.detect(telling, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "cp1252"
