"""Finds what a customer might act on: links, addresses, phone numbers, and codes such as order numbers."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contact:
    kind: str
    # A normalised form, in which different spellings of the same contact are equal.
    key: str
    words: str = field(compare=False)

    def is_among(self, stated: frozenset[Contact]) -> bool:
        if self in stated:
            return True
        keys = [other.key for other in stated if other.kind == self.kind]
        if self.kind == "link":
            # A draft may name the site of a page that a source states, but no other page on that site.
            return any(key.startswith(f"{self.key}/") for key in keys if "/" not in self.key)
        # A draft may leave out a phone number's country code.
        return self.kind == "phone" and any(key.endswith(self.key) and len(key) - len(self.key) <= 3 for key in keys)


_LETTER = "A-Za-z0-9À-ɏͰ-ԯ"
_PATH = r"[^\s<>\"“”\u3000-\u9fff\uff00-\uffef]"
_STREET = "Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Place|Square|Parkway|Highway"
_NAME = r"[A-ZÀ-Þ][\w'-]{1,30}"
_CONTACT = re.compile(
    # Matching only at the start of a word keeps the search linear.
    rf"(?<![{_LETTER}_+@-])(?:"
    rf"(?P<email>[{_LETTER}._%+-]{{1,64}}@[{_LETTER}-]+(?:\.[{_LETTER}-]+)*|@\w{{3,30}})"
    rf"|(?P<link>(?:[A-Za-z]{{2,10}}://|(?:mailto|tel|javascript):){_PATH}+"
    rf"|(?:[{_LETTER}-]{{1,63}}\.){{1,6}}(?:[a-zа-я]{{2,24}}|[A-Z]{{2,7}}|(?i:com|net|org))(?![{_LETTER}])(?:(?:[/?#]"
    rf"|:\d){_PATH}*)?"
    rf"|[A-Za-z0-9-]{{2,63}} ?(?:\[\.\]|\(dot\)|\[dot\]| dot |。|点) ?(?:com|net|org|cn|io)(?![a-z]))"
    rf"|(?P<address>\d{{1,5}}[A-Za-z]? (?:{_NAME} ){{1,3}}(?:{_STREET})\b|(?i:p\.? ?o\.? box|postfach) \d+"
    rf"|[A-ZÄÖÜ][a-zäöüß]{{1,30}}(?:straße|strasse|str\.|weg|platz|allee|straat|laan) \d+"
    rf"|(?:[Rr]ue|[Aa]venue|[Cc]alle|[Aa]venida|Via|Piazza|Rua) (?:(?:de|la|du|des|del|da|do) ){{0,2}}{_NAME})"
    rf"|(?P<phone>(?!\d{{4}}-\d\d-\d\d\b"
    rf"|\d{{1,3}}(?:[. ]\d{{3}})+\b(?![ .-]\d))\+?\(?\d(?:[ ().-]{{0,2}}\d){{6,40}}(?![{_LETTER}]))"
    rf"|(?P<code>#\d{{3,}}|[A-Za-z]{{1,12}}[-_]?\d[A-Za-z0-9]*(?:-[A-Z0-9]+)*|\d+[A-Za-z]+\d[A-Za-z0-9]{{3,}}))"
    rf"|(?P<han_address>[\u4e00-\u9fff]{{2}}(?:路|街|大道|巷) ?[\d一二三四五六七八九十百]{{1,6}} ?号)"
)
_MIGHT_HAVE_ONE = re.compile(r"[\d@:号]|\.[^\s.]|dot|[。点] ?[a-z]|[a-z] [A-ZÀ-Þ]")
_PRICE = re.compile(r"(?:usd|eur|gbp|cad|aud|cny|rmb|chf|jpy|inr)\d+", re.IGNORECASE)
_REFERENCE_LABEL = re.compile(
    r"(?:\b(?:order|invoice|tracking|ticket|reference|bestell\w*|commande|pedido|ordine|encomenda)|订单|运单|单号|发票)"
    r"(?: ?(?:number|no\.?|nr\.?|n[°º]|id|is|编?号码?|是|为)){0,2}[ :：(（#]{0,3}$",
    re.IGNORECASE,
)
_DIGITS_ALONE = re.compile(r"(?<![\w.,$€£¥-])\d{4,6}(?![\d.,]\d|\d)", re.ASCII)


def split_contacts(sentence: str) -> tuple[list[Contact], str]:
    """Returns the contacts, and the sentence without them. A number labelled as an order's has the kind `reference`."""
    contacts: list[Contact] = []

    def is_labelled(found: re.Match[str]) -> bool:
        return _REFERENCE_LABEL.search(found.string, max(0, found.start() - 40), found.start()) is not None

    def take(found: re.Match[str]) -> str:
        kind = (found.lastgroup or "").removeprefix("han_")
        words = found[0].rstrip(".,;:!?)]'")
        if kind in ("phone", "code", "") and is_labelled(found):
            kind = "reference"
        if not kind or _PRICE.fullmatch(words):
            return found[0]
        contacts.append(Contact(kind, _key(kind, words), words))
        return " " + found[0][len(words) :]

    if not _MIGHT_HAVE_ONE.search(sentence):
        return contacts, sentence
    return contacts, _DIGITS_ALONE.sub(take, _CONTACT.sub(take, sentence))


def _key(kind: str, words: str) -> str:
    if kind == "link":
        site, slash, page = re.sub(r"^(?:https?://)?(?:www\.)?", "", words, flags=re.IGNORECASE).partition("/")
        return f"{site.lower()}{slash}{page}".rstrip("/")
    return words.lower() if kind == "email" else re.sub(r"\W", "", words.lower())
