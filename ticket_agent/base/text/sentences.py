"""A ticket's sentences: finding them among greetings, signatures and quotations, and telling which ask or follow up."""

import re

from ticket_agent.base.text.language import HAN, split_words

# A question stands near the start or the end of a very long text, with a log or a document in between.
_HEAD, _TAIL = 4000, 1500
_MAX_SENTENCE = 400

_HISTORY = re.compile(
    r"^[ \t]*(?:-{2,} ?(?:original message|ursprüngliche nachricht|message d'origine|mensaje original|原始邮件)"
    r"|(?:from|von|de|发件人) ?[:：].{1,200}\n[ \t]*(?:sent|date|to|gesendet|envoyé|enviado|发送时间) ?[:：]"
    r"|(?:on|am|le|el|在) ?.{0,40}\d.{0,160}\n?.{0,80}(?:wrote|schrieb.{0,80}|a écrit|escribió|写道) ?[:：][ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_HELLO = (
    r"(?:hi|hiya|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|morning(?=[,!])|to whom it may concern"
    r"|hallo|guten (?:tag|morgen|abend)|sehr geehrte\w?|liebe[rs]?|bonjour|bonsoir|salut|hola|buen[oa]s \w+"
    r"|estimad\w+|ciao|salve|buongiorno|gentile|olá|bom dia|boa tarde|prezad\w+|beste|hej|dzień dobry"
    r"|здравствуйте|добрый день)"
)
_ADDRESSEE = r"(?:there|all|again|team|support|folks|guys|everyone|sirs?|madam|or|customer|service|damen und herren)"
_GREETING = re.compile(
    # A greeting's name runs to the next punctuation mark, unless a word such as "how" begins the question first.
    rf"{_HELLO}\b(?:(?: (?!(?:i|my|how|what|where|when|why|can|is|do|need)\b)[\w/&'.-]+){{0,3}} ?[,!:]"
    rf"|(?: {_ADDRESSEE}\b)*)[\s,.!:–—-]*"
    r"|(?:(?:尊敬|亲爱)的\w{1,8}[：:，,]"
    r"|(?:客服|亲)?，?(?:[你您]们?好|在吗|哈喽|打扰一下|打扰了)[啊呀]?)[\s，,。！!？?：:~]*",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    r"(?:(?:with |many |best |kind(?:est)? |warm(?:est)? |all the |yours |and |& )*"
    r"(?:regards|wishes|thanks?(?: you)?|thx|cheers|sincerely|faithfully|truly|best|warmly|respectfully|yours|br)"
    r"(?: (?:so much|very much|a lot|again|in advance|and|&|(?:best |kind )?regards))*"
    r"|(?:mit )?(?:freundlichen?|viele|beste|liebe) grü(?:ß|ss)en?|danke|vielen dank|(?:bien )?cordialement"
    r"|merci(?: d'avance| beaucoup)?|(?:un |muchas )?(?:saludos?|gracias)|atentamente|(?:cordiali )?saluti|grazie"
    r"|obrigad[oa]|atenciosamente|met vriendelijke groet(?:en)?|pozdrawiam|спасибо|с уважением"
    r"|(?:非常)?(?:谢谢|謝謝|感谢|多谢)[你您]?们?|此致|敬礼|祝好|--|__+)"
    r"(?:[,，] ?(?-i:[A-Z][\w.'-]* ?){1,3})?[\s,.!，。！]*",
    re.IGNORECASE,
)
# `question.py` recognises only English small talk, so the stock phrases of other languages are listed here.
_STOCK_PHRASE = re.compile(
    r"(?:请|麻烦|希望|烦请|还请)[你您]?们?能?(?:尽快|尽早|帮忙|帮我|及时)*(?:回复|处理|解决|答复|看看|看一?下)(?:一下)?"
    r"|我是(?:你们|贵\w{1,2})的?(?:老|忠实)\w{2}|(?:不好意思|抱歉)?(?:打扰|麻烦|辛苦)[你您]?们?了?|不好意思"
    r"|我?(?:想|有个问题想?)(?:咨询|请教|问)(?:一下|一个问题|个问题)?"
    r"|(?:期待|等待)[你您]们?的?\w{2}|祝[你您]?\w{2,6}"
    r"|(?:非常)?(?:谢谢|感谢|多谢)\w{0,8}|(?:发|来)自我的 ?[\w ]{1,20}|我叫\w{2,3}"
    r"|盼复|拜托了?|(?:不好意思|很?抱歉)\w{0,6}打扰[你您]?们?了?"
    r"|(?:ich hoffe,? es geht|vielen dank (?:im|für)|j'espère que vous|merci (?:de|pour) votre"
    r"|espero que (?:est|se enc)|gracias (?:de antemano|por su)|von meinem \w+ gesendet"
    r"|envoyé de mon|enviado desde mi).{0,40}",
    re.IGNORECASE,
)
# What identifies a customer or an order says nothing about what is asked.
_IDENTIFIER = re.compile(
    r"(?:https?://|\bwww\.)[!-~]+|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]+\w|\+\d[\d ()-]{7,20}\d"
    r"|(?<![\w$€£.,-])#?(?:[A-Z]{1,5}-?)?\d{5,}(?:-\d+)*(?![\w-]|[.,]\d)|#[\w-]*\d[\w-]*",
    re.ASCII,
)
_LABEL = re.compile(
    r"\b(?:my|the|our|is|it's|order|customer|account|ticket|case|ref|reference|number|no|id|phone|tel|mobile|e-?mail)\b"
    r"|我的|[订工]单|编?号码?|手机|电话|联系|方式|邮箱|会员|是|为|[\W\d_]",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e|Ref)\.) +|(?<=[。！？；])"
    r"|(?<=[a-z][?!])(?=[A-Z])"
    # Split two questions that share one sentence.
    r"| (?=and (?:also|how|what|where|when|why"
    r"|(?:can|could|do|will) (?:[Ii]|we|you)|is there|[Ii] (?:also|need|want))\b)"
    r"|，(?=另外|还有|顺便)|(?<=[吗呢])，"
)
_SUBJECT_PREFIX = re.compile(r"^(?:(?:re|fwd?|aw|wg|回复|转发) ?[:：] ?|\[[^\]]{0,40}\] ?)+", re.IGNORECASE)
_ASKING = re.compile(
    r"[?？¿]|^(?:(?:and|also|so|but)\W+)*(?:how|what|where|when|why|which|who|can|could|would|will|do|does|is|are)\b"
    r"|\b(?:please|pls|i (?:need|want|would like)|i'd like|wonder(?:ing|ed)?|tell me)\b"
    r"|[吗嗎呢请請]|怎[么麼样]|如何|什[么麼]|多[少久]|哪|能不能|我[要想]",
    re.IGNORECASE,
)
_ADDITION = re.compile(
    r"(?:(?:and )?(?:i )?also|by the way|btw|second(?:ly)?|separately|außerdem|además|también|aussi|inoltre)\b"
    r"|另外|还有|顺便",
    re.IGNORECASE,
)
_CHINESE = re.compile(f"[{HAN}]")

# A follow-up is a short message that makes sense only after the one before it.
_FOLLOW_UP_WORDS = 9
_ASSENT = re.compile(r"^(?:(?:ok(?:ay)?|thanks|thank you|great|cool|got it|i see|sorry|oh|so|好的|谢谢|明白了?)\W+)+")
_CONTINUES = re.compile(
    r"^\W*(?:(?:and|or|but|also|even|same|(?:what|how) about|for|to|in|from|with|without|by|on"
    r"|und|oder|nach|für|et|ou|pour|y|para|e|per|en|а)\b\W*|那么?|还有|如果)+|呢\W*$"
)
# A question word with a verb, or a verb with its subject, makes a question that can stand alone.
_OWN_CLAUSE = re.compile(
    r"\b(?:i|we|you|my|our|ich|wir|mein\w*|je|mon|ma|mes|mi|mis|puedo|wie|comment|cómo)\b"
    r"|\b(?:how|what|where|when|why|which)(?:'s| (?:\w+ )?(?:is|are|do|does|can|will|to)\b)|怎[么麼样]|如何|我|哪里"
)
_POINTS_BACK = re.compile(
    # The lookahead skips the "it" that refers to nothing, as in "is it possible to" and "how long does it take to".
    r"\b(?:it|them|they|that one)\b(?! (?:mean|matter)\b|(?: \w+){1,2} (?:to|for|that)\b)"
    r"|\b(?:that|this|there|those|these|the same)\W*$|\b(?:does|is|will|would|do) that\b|\b(?:what|and) if\b"
    r"|^(?:and )?(?:how (?:much|long|many|soon)|when|where|why|那?(?:大概)?要?多(?:久|少钱))\W*$|它|[这那][个样种]"
)
# "My" brings in a new subject, and a second clause can refer to the first. "Still" and "again" mean that the last
# answer did not help, so the earlier question must not lead to that answer again.
_STANDS_ALONE = re.compile(r"\b(?:my|our|still|again)\b|[,.] \w|我的|还是不")


def shortened(text: str) -> str:
    """The start and the end of a long text, which are all that triage and search read of it."""
    return text if len(text) <= _HEAD + _TAIL + 2 else f"{text[:_HEAD]}\n\n{text[-_TAIL:]}"


def sentences_of(text: str) -> list[str]:
    """Returns the sentences that are not padding, which may be none. The time is bounded for any length of text."""
    found: list[str] = []
    signed = False
    for line in _new_lines(shortened(text)):
        # A signature ends where sentences start again: a postscript, or the next message of a burst.
        if signed and _looks_like_signature(line):
            continue
        for sentence in filter(None, map(str.strip, _SENTENCE_END.split(line))):
            greeting = _GREETING.match(sentence)
            sentence = sentence[greeting.end() if greeting else 0 :]
            if _SIGN_OFF.fullmatch(sentence):
                signed = bool(found)
            elif sentence := _without_stock_phrases(sentence):
                found += [sentence[at : at + _MAX_SENTENCE] for at in range(0, len(sentence), _MAX_SENTENCE)]
    return list(dict.fromkeys(found))


def sentences_of_subject(subject: str) -> list[str]:
    return sentences_of(_SUBJECT_PREFIX.sub("", subject[:_MAX_SENTENCE].strip()))


def without_identifiers(text: str) -> str:
    return " ".join(_IDENTIFIER.sub("", text).split()) or text


def is_asking(sentence: str) -> bool:
    """Whether the sentence has the form of a question or a request, as opposed to a statement."""
    return bool(_ASKING.search(sentence)) or is_addition(sentence)


def is_addition(sentence: str) -> bool:
    """Whether the sentence opens a further matter, as "also" or "by the way" does."""
    return bool(_ADDITION.match(sentence))


def _new_lines(text: str) -> list[str]:
    """The lines that are not quoted, joined again where a mail program wrapped them."""
    text = text.replace("\r\n", "\n")
    if history := _HISTORY.search(text):
        before, after = text[: history.start()], text[history.end() :]
        # Where the quote is marked line by line, the answer may stand below it.
        text = before + after if after.lstrip().startswith(">") or not before.strip() else before
    lines: list[str] = []
    wrapped = False
    for written in text.split("\n"):
        line = " ".join(written.split())
        if line.startswith(">"):
            line = ""
        if line and wrapped and not _SIGN_OFF.fullmatch(line):
            lines[-1] += f" {line}"
        elif line:
            lines.append(line)
        wrapped = 55 <= len(line) <= 80 and (line[-1].isalnum() or line[-1] == ",")
    return lines


def _looks_like_signature(line: str) -> bool:
    if is_asking(line):
        return False
    if _CHINESE.search(line):
        return len(line) <= 4 or bool(re.search("(?:公司|部|经理)$", line))
    words = re.findall(r"[^\W\d_]+", _IDENTIFIER.sub("", line))
    return len(words) <= 1 or 2 * sum(word[0].isupper() for word in words) > len(words)


def _without_stock_phrases(sentence: str) -> str:
    # Chinese joins with commas what English would write as sentences.
    clauses = [clause for clause in sentence.split("，") if not _STOCK_PHRASE.fullmatch(clause.strip(" .!。！："))]
    return "，".join(clause for clause in clauses if _LABEL.sub("", _IDENTIFIER.sub("", clause)) or _is_topic(clause))


def _is_topic(clause: str) -> bool:
    """Whether a clause of labels is itself the topic: "phone number?" asks, while "phone number: 555 0100" tells."""
    return not re.search(r"[\d@]|://|www\.", clause) and any(map(str.isalpha, clause))


def is_follow_up(text: str) -> bool:
    """True of "and for Canada?" and "how long does that take?", but not of "and how do I reset my password?"."""
    return bool(swapped_in(text)) or (
        _may_be_follow_up(text) and is_asking(text) and bool(_POINTS_BACK.search(_without_assent(text)))
    )


def swapped_in(text: str) -> str:
    """Returns what a follow-up swaps into the earlier question, such as "canada" for "and for Canada?", if anything."""
    core = _without_assent(text)
    if not _may_be_follow_up(text) or not _CONTINUES.search(core) or _OWN_CLAUSE.search(core):
        return ""
    return _CONTINUES.sub("", core).strip(" ?.!？。！")


def _without_assent(text: str) -> str:
    return _ASSENT.sub("", text.lower())


def _may_be_follow_up(text: str) -> bool:
    core = _without_assent(text)
    return len(split_words(core)) <= _FOLLOW_UP_WORDS and not _STANDS_ALONE.search(core)
