"""Patterns that tell, in any category, whether a customer asks for a person and how urgent the ticket is."""

import re

from ticket_agent.base.text.normalization import without_accents
from ticket_agent.storage.models.triage import Priority

# A few words further on in the same sentence.
_NEARBY = r"[^.!?\n。]{0,40}?"

# Patterns are written in lower case and without accents, as `_plain` leaves the text.
_STAFF = (
    r"(?:humans?|person|people|some ?one|some ?body|any ?one|any ?body|agents?|reps?|representatives?|operators?"
    r"|advis[eo]rs?|managers?|supervisors?|boss|executives?|employees?|staff|specialists?|associates?|team"
    r"|customer (?:care|service|support)|support)"
)
_WANTS_PERSON = re.compile(
    "|".join(
        [
            rf"\b(?:speak|talk|chat|connect|deal)(?:ing)?(?: \w+){{0,2}} (?:to|with|2)(?: \w+){{0,3}} {_STAFF}\b",
            rf"\b(?:connect|transfer|put|pass|hand|forward|refer|switch) (?:me|us)\b{_NEARBY}\b{_STAFF}\b",
            r"\b(?:real|live|actual|living) (?:person|people|agent|rep|representative|operator|chat|support)\b",
            r"\bhumans?\b(?! (?:hair|error|resources|rights|consumption|body|grade))",
            r"\b(?:want|need|like|get|give|demand|reach|request|call|contact)(?: me)?(?: an?| the| your| some)? "
            r"(?:person|agent|rep|representative|operator|advis[eo]r|manager|supervisor|executive)\b",
            r"^\W{0,3}(?:(?:please|pls|plz|an?)\W{1,3}){0,2}(?:person|agent|representative|operator|manager|supervisor"
            r"|customer (?:care|service|support))(?:\W{1,3}(?:please|pls|plz|now|chat|to chat|agent)){0,5}\W{0,20}$",
            r"\b(?:call|phone|ring) me\b(?! (?:an?|crazy|old|naive|stupid)\b)|\bcall ?back\b|\bescalat(?:e|ion)\b",
            r"\b(?:give me|need|want|request|arrange|schedule) a (?:phone )?call\b",
            r"\b(?:have|can|could|would|need|want|like) (?:some ?one|some ?body|an? (?:person|agent|manager)|a member"
            rf" of)\b{_NEARBY}\b(?:call|phone|ring|contact|review|handle|personally|get in touch)\b",
            r"\b(?:no|not|stop|enough|don'?t want|do not want|tired of|sick of)(?: \w+){0,4} (?:(?:chat ?|ro)?bots?"
            r"|ai|(?:automat(?:ed|ic)|canned|auto)[ -]?(?:repl|respon|answer|messag)\w*)\b(?! vacuum)",
            rf"\b{_STAFF} (?:(?:that |who )?(?:i|we) (?:can|could|may) |to )(?:speak|talk|chat)\b",
            r"\b(?:rather|prefer)(?: \w+){0,3} (?:person|some ?one|some ?body|agent|staff|manager)\b",
            r"\b(?:member of (?:your |the )?(?:staff|team)|(?:staff|team) member|some ?one in charge)\b",
            # Chinese, simplified and traditional
            r"人工(?!智能|智慧|费|費|成本|草|皮|合成|养殖|泪)|真人(?!秀|图|圖|模特|实拍|實拍)|活人|专人|專人",
            r"(?:找|叫|转|轉|换|換|让|讓|请|請|跟|和|联系|聯繫).{0,4}(?:经理|經理|主管|负责人|負責人|领导|領導|工作人员)",
            r"(?:找|转|轉|转接|轉接|接通|呼叫|我要)(?:一?[个個下])?客服|[给給]我[打回].{0,2}[电電]|[电電][话話][给給]我",
            r"(?:不要|不想|别|別).{0,5}(?:机器人|機器人|自动回复|自動回覆)",
            # German, Dutch, Swedish, Danish and Norwegian
            r"\b(?:mit|met|med)(?: \w{1,30}){0,2} (?:mensch|person|mitarbeiter|berater|jemand|vorgesetzt|kundenservice"
            rf"|mens|medewerker|iemand|manniska|nagon|medarbe|noen|nogen)\w*{_NEARBY}"
            r"\b(?:sprechen|reden|schreiben|telefonieren|verb[iu]nden|spreken|praten)",
            r"\b(?:echte\w?|richtige\w?|riktig|rigtigt?|ekte) (?:mensch|person|mitarbeiter|mens|manniska)",
            r"\b(?:mitarbeiter\w*|menschen|vorgesetzten|medewerker|mens|iemand) (?:sprechen|spreken|bitte|graag)",
            rf"\bverbinden? (?:sie )?mich\b|\bruckruf\b|\brufen sie mich\b|\bmich{_NEARBY}(?:an|zuruck)rufen\b",
            r"\b(?:bel (?:me|mij)|terugbellen|doorverbinden|(?:prata|tala|tale|snakke) med)\b",
            # French, Spanish, Italian and Portuguese
            r"\b(?:parler|discuter|echanger|hablar|comunicar\w*|parlare|falar|conversar) (?:\w+ )?(?:a|au|avec|con|com)"
            r"(?: \w{1,30}){0,2} (?:humain|person|quelqu|conseill|agent|operat|operad|responsa|human|alguien"
            r"|asesor|supervisor|encargad|gerente|representante|umano|qualcuno|pessoa|alguem|atendente|service client)",
            r"\b(?:vraie personne|(?:un|etre|agent|conseiller) humain|persona (?:real|reale|vera|de verdad)|operatore"
            r"|(?:un|um|ser|agente|atendimento) humano|essere umano|pessoa (?:real|de verdade)|atendente)\b",
            r"\b(?:passez|appelez|rappelez)[- ]moi\b|\b(?:me rappeler|llamenme|me llamen?|pas[ae]me con|chiamatemi"
            r"|richiamatemi|me ligue[m]?)\b",
            # Polish, Russian and Ukrainian
            r"\b(?:rozmawiac|porozmawiac|rozmow\w|polacz\w*|kontakt)(?: \w{1,30}){0,2} z(?: \w+)? "
            r"(?:czlowiek|konsultant|osob|pracownik|kierownik|kims)",
            r"\b(?:с|з|із)(?: \w+)? (?:человеком|оператором|менеджером|сотрудником|людиною)|\bжив\w+ (?:человек|людин)",
            r"\b(?:позов\w+|нужен|даите|перевед\w+ на) (?:оператор|человек|менеджер)"
            r"|^\W{0,3}оператор\W{0,20}$|перезвоните",
        ]
    ),
    re.MULTILINE,
)
# These phrases only ask who is answering, mention an earlier talk, or decline a person. They are removed first.
_NOT_A_REQUEST = re.compile(
    r"\b(?:are (?:you|u)|you(?:'re| are)|am i (?:\w+ing) (?:to|with)|is this)"
    r"(?: (?:an?|the|really|actually|even|just|real|live|actual|human|person|someone|being"
    r"|(?:ro)?bot|ai|computer|or|not)\b,?){1,12}"
    r"|\b(?:was|were|been|after) (?:speak|talk|chatt|deal)ing\b"
    r"|\b(?:don'?t|do not|no) need (?:for |to \w+ (?:to|with) )?(?:an? )?(?:\w+ )?(?:agent|human|person|call)\b"
    r"|\b(?:delivery|travel|estate|shipping|customs|cleaning|booking) (?:agent|person)\b|\bper person\b"
    r"|你是(?:不是)?(?:真人|人工)"
)

_URGENT = re.compile(
    r"\b(?:fraud\w*|hacked|stolen|unauthori[sz]ed|identity theft|chargeback|lawyer|solicitor|legal action|lawsuit"
    r"|caught fire|on fire|electric shock|injur(?:ed|y)|allergic reaction"
    r"|betrug|gehackt|gestohlen|anwalt|avocat|hackead[oa]|robad[oa]|abogado|truffa|rubat[oa]|avvocato"
    # Without its accent, "piraté" is an English word.
    r"|(?:ete|est|sont|etre|fait|ont|compte|carte) pirate[esr]{0,2}|pirate m(?:on|a|es)"
    r"|roubad[oa]|advogado)\b|被盗|被盜|盗刷|盜刷|诈骗|詐騙|律师|律師|起诉|起訴|起火|着火|漏电|漏電|受伤|受傷"
)
_HIGH_PRIORITY = re.compile(
    r"\b(?:urgent\w*|asap|emergency|immediately|(?:second|third|fourth|fifth) time|unacceptable|formal complaint"
    r"|dringend\w*|sofort|urgence|urgencia|pilne|срочно)\b|紧急|緊急|加急|着急|很急|急用|投诉|投訴"
)
_NEGATED = re.compile(
    r"\b(?:not|non|no|nothing|isn'?t|wasn'?t|nicht|pas|nao|не)[ -](?:(?:an?|very|so|that|too|super|es|e) )?\w+"
    r"|不(?:是很|太|是)?(?:紧急|緊急|着急)"
)


def asks_for_person(text: str) -> bool:
    """Errs toward yes: a false alarm costs one review, but a miss auto-replies to someone who asked for a person."""
    return bool(_WANTS_PERSON.search(_NOT_A_REQUEST.sub("_", _plain(text))))


def priority_of(text: str, category_priority: Priority) -> Priority:
    """The category's priority, raised by words of harm or haste. Wording never lowers it."""
    affirmed = _NEGATED.sub(" ", _plain(text))
    if category_priority == "urgent" or _URGENT.search(affirmed):
        return "urgent"
    return "high" if _HIGH_PRIORITY.search(affirmed) else category_priority


def _plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", without_accents(text.lower()).replace("’", "'").replace("ł", "l"))
