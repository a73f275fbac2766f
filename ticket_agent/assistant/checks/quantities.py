"""Finds amounts, deadlines and other numbers, so that they compare by value and unit whatever their spelling."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache

from text_to_num import alpha2digit

from ticket_agent.assistant.checks.phrasebook import PHRASEBOOKS
from ticket_agent.assistant.checks.units import CURRENCIES, MONTHS, TERMS, UNITS


@dataclass(frozen=True)
class Quantity:
    # Empty for a bare number. A weekday or a date is its own unit, with no value.
    unit: str
    # `low` and `high` are equal unless the quantity is a range.
    low: Decimal = Decimal(0)
    high: Decimal = Decimal(0)
    words: str = field(default="", compare=False)
    # The direction of a limit: -1 in "under $50" or "within 30 days", 1 in "over $50" or "after 30 days", else 0.
    side: int = field(default=0, compare=False)

    def is_among(self, stated: frozenset[Quantity]) -> bool:
        """Whether a source states this quantity. For "3 to 5 days", a draft may say "5 days" but not "3 days"."""
        return self in stated or (
            self.low == self.high and any(other.unit == self.unit and other.high == self.high for other in stated)
        )


def _any_of(spellings: Iterable[str]) -> str:
    return rf"(?:(?:{'|'.join(spellings)})(?!(?<=[a-zß-ÿ])[a-zß-ÿ]))"


_START = r"(?<![a-zß-ÿ])"
_NUMBER = r"\d{1,3}(?:[ '\u202f]\d{3})+(?:[.,]\d\d?)?(?!\d)|\d+(?:[.,]\d+)*"
_MONEY, _MONTH = _any_of(CURRENCIES), _any_of(MONTHS)
_UNIT = _any_of([*CURRENCIES, *UNITS])
_TO = r" ?(?:[-–—~～至到]|to|or|bis|à|au?|tot|ou?) ?"
_AND = r" (?:and|und|et|y|e|en) "
_BETWEEN = r"(?:between|zwischen|entre|tra|fra|tussen) (?:i )?"
_FILLER = r"(?:more|full|further|additional|extra|weiteren?) "
_HALF_DAY = r"[ap]\.?m(?![a-z])"
_ORDINAL = r"(?:st|nd|rd|th|er|\.)?"

_FOUND = re.compile(
    rf"(?P<literal>\d{{4}}-\d\d-\d\d|\d+/\d+(?:/\d+)?)"
    rf"|(?P<zh_month>\d\d?) ?月(?: ?(?P<zh_day>\d\d?) ?[日号])?"
    rf"|(?P<day>\d\d?){_ORDINAL} (?:of |de )?(?P<month>{_MONTH})"
    rf"|{_START}(?P<month_first>{_MONTH})\.? (?P<day_last>\d\d?)(?!\d){_ORDINAL}"
    rf"|(?P<zh_half>[上中下]午|[早晚]上|凌晨)? ?(?P<hour>\d\d?)(?=:\d\d|h\d\d| ?(?:{_HALF_DAY}|uhr|o'clock|点))"
    rf"(?:[:h](?P<minute>\d\d))? ?(?P<half>{_HALF_DAY})?"
    rf"|(?P<between>{_BETWEEN})?(?:{_START}(?P<before>{_MONEY}) ?)?(?P<low>{_NUMBER})"
    rf"(?:(?(between){_AND}|{_TO}){_MONEY}?(?P<high>{_NUMBER}))?"
    rf"(?: ?(?P<scale>k(?![a-z])|million|[万千](?!克)))?(?:[ -]?(?:{_FILLER})?(?P<unit>{_UNIT}|折))?"
)
_TERM = re.compile(rf"(?:{_START}|(?=[^a-z])){_any_of(TERMS)}")
_SCALES = {None: 1, "k": 1000, "千": 1000, "万": 10_000, "million": 1_000_000}
DURATIONS = ("second", "business day", "month")
_BELOW = re.compile(
    r"(?:\b(?:under|below|within|up to|at most|(?:less|fewer|no more|no later) than)"
    r"|不满|不足|低于|少于|最多|不超过) ?$"
)
_ABOVE = re.compile(r"(?:\b(?:over|above|after|at least|more than)|满|超过|高于|至少) ?$")
_BELOW_AFTER = re.compile(r" ?(?:or (?:less|fewer)\b|[以之]?内|以下)")
_ABOVE_AFTER = re.compile(r" ?(?:or more\b|[以之]?后|以上)")

_HAN_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2, "〇": 0}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
_HAN_NUMBER = "[零〇一二两三四五六七八九十百千万]{1,12}(?:点[零一二三四五六七八九]{1,2})?"
# Chinese numerals are also parts of ordinary words, such as 一般 and 十分, so they count only beside a unit.
_HAN_QUANTITY = re.compile(
    rf"(?<![\d周期拜第同每这那哪]){_HAN_NUMBER}(?=(?:[至到]{_HAN_NUMBER})?(?:(?!块[^钱]){_UNIT}|[折次位月号]|个字))"
    rf"|(?<=[午上晨]){_HAN_NUMBER}(?=点)"
)
_HAN_PERCENT = re.compile(rf"百分之({_HAN_NUMBER}|[\d.]+)")
_IDIOMS = {
    "half an hour": "30 minutes", "半小时": "30分钟", "半个小时": "30分钟", "半个月": "15天", "半年": "6个月",
    "noon": "12:00", "midday": "12:00", "midi": "12:00", "mediodía": "12:00", "中午前": "12:00前",
    "a hundred": "100", "a thousand": "1000", "half price": "50%", "半价": "50%",
}  # fmt: skip
_IDIOM = re.compile(_START + _any_of(_IDIOMS))
# "Within a week" is a deadline. "Twice a week" and "have a nice day" are not.
_ONE = re.compile(
    r"\b(?:within|in|after|about|takes?|for|up to|innerhalb|nach|binnen) (?:an?|eine[rsmn]?) "
    r"(?=(?:business day|hour|day|week|fortnight|month|year|stunde|tag|woche|monat|jahr))"
)
_STEP = re.compile(
    r"\b(?:step|option|schritt|étape|paso) \d\b|\b\d (?=(?:\w+ )?(?:steps|ways|options|things)\b)|第 ?\d ?步"
)


def find_quantities(folded: str, language: str) -> list[Quantity]:
    """`folded` is one sentence in lower case."""
    text = _STEP.sub(" ", _in_digits(folded, language))
    quantities = [Quantity(_term(found[0]), words=found[0]) for found in _TERM.finditer(text)]
    if any(map(str.isdigit, text)):
        quantities += _numbers(text)
    return quantities


def _numbers(text: str) -> Iterator[Quantity]:
    duration = None
    for found in _FOUND.finditer(text):
        words = found[0].strip()
        if not found["low"]:
            yield _date_or_time(found, words)
            continue
        low, high = (
            _value(number) * _SCALES[found["scale"]] for number in (found["low"], found["high"] or found["low"])
        )
        if found["unit"] == "折":
            # 九折 and 85折 name the share that is paid.
            off = 100 - (low * 10 if low < 10 else low)
            yield Quantity("percent", off, off, words)
            continue
        # In "$5 CAD", the currency after the number is the more precise one.
        spelling = found["unit"] if _is_money(found["unit"]) else found["before"] or found["unit"]
        unit, factor = _unit(spelling) if spelling else ("", 1)
        if unit in DURATIONS:
            duration = unit, factor
        elif not unit and duration and not text[found.end() :].strip(" .,;"):
            # A final bare number takes the earlier unit: "... within 3 business days, or a replacement within 2."
            unit, factor = duration
        yield Quantity(unit, low * factor, high * factor, words, _side(found))


def _side(found: re.Match[str]) -> int:
    lead = found.string[max(0, found.start() - 20) : found.start()]
    for side, before, after in ((-1, _BELOW, _BELOW_AFTER), (1, _ABOVE, _ABOVE_AFTER)):
        if before.search(lead) or after.match(found.string, found.end()):
            return side
    return 0


def _date_or_time(found: re.Match[str], words: str) -> Quantity:
    if found["literal"]:
        return Quantity(words, words=words)
    if found["hour"]:
        hour, half = int(found["hour"]), found["half"] or found["zh_half"] or ""
        if half:
            hour = hour % 12 + (12 if half[0] in "p中下晚" else 0)
        minutes = Decimal(hour * 60 + int(found["minute"] or 0))
        return Quantity("time of day", minutes, minutes, words)
    name = found["month"] or found["month_first"]
    month = int(found["zh_month"]) if not name else next(n for n, m in enumerate(MONTHS, 1) if re.fullmatch(m, name))
    return Quantity(f"date {month}-{int(found['day'] or found['day_last'] or found['zh_day'] or 0)}", words=words)


def _value(number: str) -> Decimal:
    """Parses either convention: both 1,000 and 1.000 are a thousand, and both 5.95 and 5,95 have cents."""
    *groups, last = re.split(r"[^\d]", number)
    is_fraction = groups and (len(last) != 3 or groups == ["0"])
    return Decimal("".join(groups) + ("." if is_fraction else "") + last)


@lru_cache(maxsize=4096)
def _unit(spelling: str) -> tuple[str, int]:
    units = {**{pattern: (code, 1) for pattern, code in CURRENCIES.items()}, **UNITS}
    return next((unit for pattern, unit in units.items() if re.fullmatch(pattern, spelling)), (spelling, 1))


def _is_money(spelling: str | None) -> bool:
    return spelling is not None and _unit(spelling)[0] in CURRENCIES.values()


@lru_cache(maxsize=4096)
def _term(spelling: str) -> str:
    return next(term for pattern, term in TERMS.items() if re.fullmatch(pattern, spelling))


def _in_digits(text: str, language: str) -> str:
    text = _IDIOM.sub(lambda found: _IDIOMS[found[0]], text)
    if language == "zh":
        text = _HAN_PERCENT.sub(lambda found: f"{_han_value(found[1])}%", text)
        return _HAN_QUANTITY.sub(lambda found: _han_value(found[0]), text)
    if language not in PHRASEBOOKS:
        return text
    return str(alpha2digit(_ONE.sub("1 ", text), language, 0))


def _han_value(numeral: str) -> str:
    whole, point, fraction = numeral.partition("点")
    if point:
        return f"{_han_value(whole)}.{_han_value(fraction)}"
    if not set(whole) & set("十百千万"):
        return "".join(str(_HAN_DIGITS.get(character, character)) for character in whole)
    total = digit = power = 0
    for character in whole:
        if character == "万":
            total, digit, power = ((total + digit) or 1) * 10_000, 0, 10_000
        elif character in _HAN_POWERS:
            power = _HAN_POWERS[character]
            total, digit = total + (digit or 1) * power, 0
        else:
            digit = _HAN_DIGITS[character]
            power = power if digit else 0
    # 一百五 is 150, and 一百零五 is 105.
    return str(total + digit * max(1, power // 10))
