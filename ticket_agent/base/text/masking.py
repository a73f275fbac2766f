"""Hides card numbers and secrets before text goes to a model. Every pattern runs in linear time."""

import re

from ticket_agent.base.text.normalization import normalize

CARD = "[card number removed]"
SECRET = "[secret removed]"

_DIGIT_RUN = re.compile(
    r"(?:(?<![\dA-Z])|(?<=VISA|AMEX|CARD))\d{4,}(?:(?:[\s./\-\u2010-\u2015\u200b]| [-–] |\s\s)\d+)*"
)
_DIGITS = re.compile(r"\d+")
# Each network's first digits and lengths. One in ten of any other long number passes the Luhn check too.
_NETWORK = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7]|6\d|35|8[12])\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
)
_POSTAL_TRACKING = re.compile(r"9[1-5]\d\d(?: \d{4}){4,5}(?: \d\d)?")
_OTHER_NUMBER = re.compile(
    r"(?:\b(?:order|tracking|parcel|shipment|invoice|serial|imei|reference)|订单|运单|快递|物流|单号|身份证)"
    r"(?:\W{0,3}(?:number|no|nr|id|code|is|was|编号|单号|号码|号|是|为)){0,3}[\s:：#.]{0,4}$",
    re.IGNORECASE,
)
# What people type straight after a card number: the expiry date, the security code, or both.
_AFTER_CARD = re.compile(
    re.escape(CARD) + r"((?:[ ,|]{1,3}(?:exp\w{0,7}\W{0,2})?\d\d?/\d{2,4})?[ ,|]{1,3})\d{3,4}(?![\w/]|[.,]\d)", re.I
)

_IS = r"(?:is|was|ist|lautet|est|es|é|è|是|为)"
_GAP = r"[^\S\r\n]{0,3}"
_CODE = re.compile(
    r"((?:(?<![a-z])(?:cv[vcn]2?|csc|pin|otp|2fa|passcode|(?:security|verification|one.time|login|sms) code"
    r"|prüfnummer|sicherheitscode|cryptogramme|código de seguridad|codice di sicurezza)|安全码|验证码|校验码|后三位)"
    rf"(?: (?:code|number|on the back(?: of (?:my|the) card)?))?[ ]?{_IS}?[\s:：=#(\"'-]{{0,4}})\d{{3,8}}(?!\d)",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    r"(?P<mine>my )?(?:(?:(?<![a-z\[])|(?-i:(?<=[a-z])(?=P)))"
    r"(?:pass(?:word|wd|phrase|wort)|pwd?|kennwort|mot de passe|contraseña|senha"
    r"|wachtwoord|pass(?= ?[:=] ?[a-z]\S{2,40}[\d!])"
    r"|(?:api|access|secret|private)[ _-]?key|secret|token)(?![a-z])|密码|密碼|口令|密钥)"
    rf"(?P<link>(?: (?:for|on|of) (?:my |the )?[\w@.]{{1,40}})?(?:[\"']|\*\*)?{_GAP}"
    rf"(?:(?:{_IS}(?: now| still)?|to)(?!(?<=[a-zéè])[a-z]))?"
    rf"(?: ?[:：](?:\*\*)?\s{{0,4}}| ?={_GAP}| ?[-–] |{_GAP}))"
    r"(?P<value>\"[^\"\n]{3,100}\"|“[^”\n]{3,100}”|'[^'\n]{3,100}'|[!-~À-ž]{4,})",
    re.IGNORECASE,
)
_ORDINARY = re.compile(r"[(\"']?(?:[^\W\d_][a-zß-ž]*(?:[-'/][a-zß-ž]+)*|[A-Z]+|\d{1,2}\W\S*|https?:\S*|\[\w+)")
_STATE = re.compile(
    r"(?:\w+(?:ed|ing|ble|less)|(?:in)?(?:correct|valid)|wrong|right|fine|okay|good|weak|strong|lost|gone|broken|stolen"
    r"|forgotten|reset|unknown|safe|secure|different|blank|empty|short|long|either|anymore)!*",
    re.IGNORECASE,
)
_ENDS_LINE = re.compile(r"[ \t]{0,9}(?:[\r\n]|$)")
_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<![A-Za-z0-9_-])(?:"
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|shp(?:at|ss)_|AIza|SG\.)"
    r"[A-Za-z0-9_+/=.-]{15,}[A-Za-z0-9=]"
    r"|A[KS]IA[A-Z0-9]{16}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)"
)
_CREDENTIAL = re.compile(r"(\bBearer |\bAuthorization: Basic )[\w+/=.~-]{16,}|(://[^\s/:@]{1,100}:)[^\s/@]{1,200}(?=@)")


def mask(text: str) -> str:
    text = _KEY.sub(SECRET, text)
    text = _CREDENTIAL.sub(rf"\1\2{SECRET}", text)
    text = _DIGIT_RUN.sub(_mask_cards, text)
    text = _AFTER_CARD.sub(rf"{CARD}\1{SECRET}", text)
    text = _CODE.sub(rf"\1{SECRET}", text)
    return _LABELLED.sub(_mask_labelled, text)


def _mask_cards(run: re.Match[str]) -> str:
    """Masks the cards in a run of digit groups, which may also hold an order number or an expiry date."""
    text = run[0]
    if len(text) < 13 or _POSTAL_TRACKING.fullmatch(text):
        return text
    groups = list(_DIGITS.finditer(text))
    first = 1 if _OTHER_NUMBER.search(run.string, max(0, run.start() - 40), run.start()) else 0
    kept, done = [], 0
    while first < len(groups):
        count = _groups_of_card([group[0] for group in groups[first : first + 5]])
        if count:
            kept += [text[done : groups[first].start()], CARD]
            done = groups[first + count - 1].end()
        first += count or 1
    return "".join(kept) + text[done:]


def _groups_of_card(groups: list[str]) -> int:
    """How many of the leading groups make a card number that passes the Luhn check, or 0."""
    for count in range(1, len(groups) + 1):
        written = "".join(groups[:count])
        if len(groups[0]) < 4 or len(written) > 19:
            break
        if _NETWORK.fullmatch(number := normalize("NFKC", written)):
            digits = [int(digit) for digit in reversed(number)]
            if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
                return count
    return 0


def _mask_labelled(match: re.Match[str]) -> str:
    """Masks the value in "my password is hunter2", but not the ordinary word in "my password is wrong"."""
    text, link, value = match.string, match["link"].strip().strip("*"), match["value"].rstrip(".,;:)?")
    ends_line = _ENDS_LINE.match(text, match.end())
    is_disclosed = (
        link.endswith("=")
        or (link and value[:1] in "\"“'")
        or (link.endswith((":", "：")) and ends_line and "\n" not in match["link"])
        or (link == "is" and match["mine"] and (ends_line or value != match["value"]) and not _STATE.fullmatch(value))
    )
    if value.startswith("[") or len(value) < 4 or (not is_disclosed and _ORDINARY.fullmatch(value.rstrip("!"))):
        return match[0]
    return text[match.start() : match.start("value")] + SECRET + match["value"][len(value) :]
