"""How units, currencies, months and days are spelt in the languages that the checks cover."""

_WORKING_DAYS = (
    r"(?:business|working|work)[ -]?days?|weekdays?|个?工作[日天]|(?:werk|arbeits)tag(?:e|en|es)?|werkdag(?:en)?"
    r"|jours? ouvr(?:é|able)s?|días? (?:hábil(?:es)?|labora(?:b?le)s?)|giorn[oi] lavorativ[oi]|dias? út(?:il|eis)"
)
_DAYS = (
    r"(?:calendar[ -])?days?|个?(?:自然|日历)日|天|日|(?:kalender)?tag(?:e|en|es)?|jours?|d[ií]as?|giorn[oi]|dag(?:en)?"
)
_WEEKS = r"weeks?|周(?![一二三四五六日末])|个?(?:星期|礼拜)|wochen?|semaines?|semanas?|settiman[ae]|weken"

# Maps a spelling to its base unit and a factor. If two spellings start alike, the earlier entry wins.
UNITS: dict[str, tuple[str, int]] = {
    _WORKING_DAYS: ("business day", 1),
    r"(?:business|working) hours?|个?工作小时": ("business hour", 1),
    r"seconds|秒钟?|sekunden?|secondes|segundos|secondi|seconden": ("second", 1),
    r"min(?:s|ut(?:e[ns]?|os?|i)|uut)?|分钟": ("second", 60),
    r"hours?|hrs?|h|个?小时|个钟头|stunden?|heures?|horas?|or[ae]|uur|uren": ("second", 3600),
    _DAYS: ("second", 86_400),
    _WEEKS: ("second", 604_800),
    r"fortnights?": ("second", 1_209_600),
    r"months?|个月|monat(?:e|en|s)?|mois|mes(?:es|e|i)?|mês|maand(?:en)?": ("month", 1),
    r"years?|年|jahr(?:e|en|es)?|ans|années?|años?|ann[oi]|anos?|jaar|jaren": ("month", 12),
    r"%|per ?cent[o]?|prozent|pour ?cent|por ?cien?to|por cento|procent": ("percent", 1),
    r"kg|kilo(?:gram(?:me)?)?s?|公斤|千克": ("gram", 1000),
    r"g|gram(?:me?)?s?|克": ("gram", 1),
    r"lbs?|pounds?|磅": ("pound", 1),
    r"cm|centimet(?:er|re)s?|厘米": ("millimetre", 10),
    r"mm|millimet(?:er|re)s?|毫米": ("millimetre", 1),
    r"inch(?:es)?|英寸": ("inch", 1),
    r"° ?c|℃|degrees celsius|摄氏度": ("celsius", 1),
    r"° ?f|℉|degrees fahrenheit|华氏度": ("fahrenheit", 1),
    r"cents?|centimes?|céntimos?|美分": ("cent", 1),
}

# A currency stands before or after its number. A plain dollar is USD, so a draft may not add or drop another country.
CURRENCIES = {
    r"ca?\$|cad|canadian dollars?|加元|加币|dollars? canadiens?|dólares canadienses|kanadischen? dollar": "CAD",
    r"au?\$|aud|australian dollars?|澳元|澳币": "AUD",
    r"hk\$|hkd|港元|港币": "HKD",
    r"nt\$|twd|新?台币": "TWD",
    r"r\$|brl|reais": "BRL",
    r"(?:us ?)?\$(?: ?usd?)?|usd|(?:u\.?s\.?[ -])?(?:dollar[si]?|dollaro|dólar(?:es)?)|bucks|美元|美金": "USD",
    r"€|eur(?:os?)?|欧元": "EUR",
    r"£|gbp|pounds? sterling|英镑": "GBP",
    r"jpy|yen|日元": "JPY",
    r"[¥￥]|cny|rmb|yuan|人民币|元|块钱?": "CNY",
    r"chf|francs?|franken": "CHF",
    r"₹|inr|rupees?|卢比": "INR",
    r"mxn|pesos?": "MXN",
    r"btc|bitcoins?|比特币": "BTC",
}

MONTHS = (
    "january|jan|januar|janvier|enero|gennaio|janeiro|januari",
    "february|feb|februar|février|febrero|febbraio|fevereiro|februari",
    "march|märz|mars|marzo|março|maart",
    "april|apr|avril|abril|aprile",
    "may|mai|mayo|maggio|maio|mei",
    "june|juni|juin|junio|giugno|junho",
    "july|juli|juillet|julio|luglio|julho",
    "august|aug|août|agosto|augustus",
    "september|sept?|septembre|septiembre|settembre|setembro",
    "october|oct|oktober|octobre|octubre|ottobre|outubro",
    "november|nov|novembre|noviembre|novembro",
    "december|dec|dezember|décembre|diciembre|dicembre|dezembro",
)

_WEEK = "(?:周|星期|礼拜)"
# Deadlines and prices that are written with no number.
TERMS = {
    f"mondays?|{_WEEK}一|montags?|lundi|lunes|lunedì|segunda-feira|maandag": "Monday",
    f"tuesdays?|{_WEEK}二|dienstags?|mardi|martes|martedì|terça-feira|dinsdag": "Tuesday",
    f"wednesdays?|{_WEEK}三|mittwochs?|mercredi|miércoles|mercoledì|quarta-feira|woensdag": "Wednesday",
    f"thursdays?|{_WEEK}四|donnerstags?|jeudi|jueves|giovedì|quinta-feira|donderdag": "Thursday",
    f"fridays?|{_WEEK}五|freitags?|vendredi|viernes|venerdì|sexta-feira|vrijdag": "Friday",
    f"saturdays?|{_WEEK}六|samstags?|samedi|sábados?|sabato|zaterdag": "Saturday",
    f"sundays?|{_WEEK}[日天]|sonntags?|dimanche|domingos?|domenica|zondag": "Sunday",
    "today|tonight|今[天日晚]|heute|aujourd'hui|hoy|oggi|hoje|vandaag": "today",
    "tomorrow|[明后]天|明日|(?<!guten )morgen|demain|(?<!la )mañana|domani|amanhã": "tomorrow",
    "(?:next|this|end of the|by the) (?:week(?:end)?|month)|月底|周末前|[下本这]个?(?:周|星期|月)|nächste woche"
    "|semaine prochaine|próxima semana"
    "|prossima settimana|volgende week": "next week",
    "(?:few|couple of|several) (?:business )?(?:hours|days|weeks)|[几数](?:天|周|个?小时|个工作日)": "a few days",
    r"(?<!feel )(?<!-)free(?! to)|(?:no|without)(?: extra| additional)? (?:charge|cost|fee)s?|complimentary|免费|包邮"
    r"|免运费|kostenlos\w*|kostenfrei\w*|gratuit\w*|gr[aá]tis|sans frais|sin (?:coste?o?|cargo)|kosteloos": "free",
}

# A source that says one of these lets a draft say "free".
PAID_FOR_YOU = (
    r"pre-?paid|our (?:expense|cost)|we (?:pay|cover)|(?:never|not|n't) (?:cost|charge)|costs? (?:you )?nothing"
    r"|nothing (?:more )?to pay|无需(?:另外)?(?:承担|付费|支付)|我们承担"
)
