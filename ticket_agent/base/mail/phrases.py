"""What mail programs write, in the languages that they commonly write it in."""

import re


def _any(phrases: str) -> str:
    """Makes a regular expression of alternatives, which are separated by "|" or by line breaks."""
    return "(?:" + "|".join(line.strip() for line in phrases.splitlines()) + ")"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def _label(phrases: str) -> re.Pattern[str]:
    return _pattern(rf"[*_]{{0,2}}{_any(phrases)}\s?[*_]{{0,2}}\s?[:：]")


WROTE = _pattern(
    r"\b"
    + _any("""wrote|writes|a écrit|schrieb|escribió|escreveu|ha scritto|schreef|geschreven|skrev|skrifaði|kirjoitti
        napisał\\w?|pisze|napsal\\w?|napísal\\w?|napisa[ol]\\w?|írta|a scris|yazdı|έγραψε|написа\\w{1,2}|пишет|пише
        писал\\w?|rašė|rakstīja|kirjutas|va escriure|ha escrit|menulis|đã viết|כתב\\w?|كتب\\w?|نوشت""")
    + r"\b|写道|寫道|書きました|のメール|のメッセージ|작성|เขียนว่า|ने लिखा|^quoting\b|^zitat von\b|^citando\b"
)
# The word that an attribution opens with, before its date.
OPENING = _pattern(
    _any("""on|le|am|el|em|il|op|den|på|w dniu|dnia|dne|dňa|în|pe|στις|pada|vào|בתאריך|في|در|เมื่อ|a \\w+,""")
    + r"\s|[在於]|\w{2,4}\.?,? \d|\d"
)

FROM = _label("""from|von|de|da|van|från|fra|frá|od|от|від|от кого|lähettäjä|feladó|de la|kimden|gönderen|από|dari|từ
    expéditeur|nadawca|发件人|寄件者|寄件人|差出人|送信者|보낸 ?사람|מאת|من|จาก""")
TO = _label("""to|an|à|a|pour|para|aan|till|til|do|komu|кому|vastaanottaja|címzett|către|kime|προς|kepada|đến|tới
    adresat|收件人|收件者|宛先|받는 ?사람|אל|إلى|ถึง""")
SENT = _label("""sent|gesendet|envoyé|envoyé le|enviado|enviado el|enviad[ao] em|enviada|inviato|verzonden|verstuurd
    skickat|sendt|wysłan[oe]|odesláno|odoslané|отправлено|надіслано|lähetetty|elküldve|trimis|gönderildi|gönderilen
    στάλθηκε|dikirim|terkirim|đã gửi|发送时间|已发送|寄件日期|傳送時間|送信日時|보낸 ?날짜|נשלח|تم الإرسال|ส่ง""")
DATE = _label(
    "date|datum|fecha|data|dato|дата|päiväys|dátum|tarih|ημερομηνία|tanggal|ngày|日期|时间|日時|日付|날짜|תאריך"
)
SUBJECT = _label("""subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|předmět|predmet|тема
    aihe|tárgy|subiect|konu|θέμα|subjek|perihal|chủ đề|主 ?题|主旨|主題|件名|제목|נושא|الموضوع|เรื่อง""")

ORIGINAL = _pattern(
    r"[-_=—]{2,}\s*"
    + _any("""original(?: message| e-?mail| mail|nachricht|-nachricht|meddelande)?|reply message|replied message
        ursprüngliche (?:nachricht|mitteilung)|(?:message|mail|e-mail) (?:d['’]origine|original)|mensaje original
        mensagem original|messaggio originale|oorspronkelijk bericht|origineel bericht|ursprungligt meddelande
        oprindelig meddelelse|opprinnelig melding|alkuperäinen viesti|wiadomość oryginalna|oryginalna wiadomość
        původní (?:zpráva|e-mail)|eredeti üzenet|mesaj original|orijinal mesaj|özgün ileti|исходное сообщение
        αρχικό μήνυμα|pesan asli|原始邮件|原始郵件|邮件原件|回复的原邮件|元のメッセージ|원본 (?:메시지|메일)""")
    + r"\s*[-_=—]{2,}|\W*(?:please )?(?:type your |write your )?reply above this line\W*$"
)
_FORWARDED = _any("""(?:begin )?forwarded (?:message|e-?mail)|forwarded by .+
    (?:anfang der )?weitergeleiteten? nachricht
    (?:début du )?message (?:transféré|réexpédié)|(?:inicio del )?mensaje reenviado|messaggio inoltrato
    (?:início da )?mensagem (?:re)?encaminhada|inizio messaggio inoltrato
    (?:begin )?doorgestuurd bericht
    vidarebefordrat (?:meddelande|mejl|brev)|videresendt (?:meddelelse|melding|besked)|välitetty viesti
    wiadomość przekazana(?: dalej)?|przekazana wiadomość|přeposlaná zpráva|továbbított üzenet|iletilen ileti
    пересылаемое сообщение|пересланное сообщение|начало переадресованного сообщения|转发的?邮件(?:信息)?|转发的消息
    下面是被转发的邮件|轉寄的?郵件|転送(?:された)?メッセージ|전달된 (?:메시지|메일)""")
FORWARDED = _pattern(rf"[-_=—]*\s*{_FORWARDED}\s*(?:[:：]$|[-_=—]{{2,}}|$)")
ANSWERS_BELOW = _pattern(
    _any("""(?:answers?|comments?|repl(?:y|ies)|responses?)\\b.{0,25}\\b(?:below|in-?line|in (?:red|blue|green))
        see (?:below|in-?line)|siehe unten|antworten.{0,25}(?:unten|im text|in rot)|voir ci-dessous|zie hieronder
        réponses.{0,25}(?:ci-dessous|en rouge)|respuestas.{0,25}(?:abajo|en rojo)|respostas.{0,25}abaixo
        risposte.{0,25}sotto|ответы.{0,25}ниже|见下文|回复如下""")
)

_TAG = r"(?:\[[^\]]{1,40}\]\s*)?"
REPLY_SUBJECT = _pattern(
    _TAG + _any("re|aw|sv|antw|odp|res|rif|r|ynt|vá|отв|ответ|απ|回复|回覆|答复|返信|회신") + r"\s?(?:\[\d+\])?[:：]"
)
FORWARD_SUBJECT = _pattern(
    _TAG + _any("fwd?|wg|tr|rv|enc|i|doorst|vb|vl|pd|ilt|пересл|转发|轉寄|転送|전달") + r"\s?[:：]"
)
_ABSENT = _any("""auto(?:matic|mated)?[ -]?(?:reply|response)|out of (?:the )?office(?: auto-?reply| reply)?
    automatische antwort|abwesenheits(?:notiz|nachricht)|réponse automatique|respuesta automática|resposta automática
    risposta automatica|automatisch antwoord|automatiskt svar|automatisk svar|autosvar|automaattinen vastaus
    odpowiedź automatyczna|automatická odpověď|automatikus válasz|otomatik yanıt|автоматический ответ|автоответ
    自动回复|自动答复|自動回覆|自動返信|自動応答|자동 ?(?:회신|응답)""")
# A customer may well write "Auto reply does not work", so the words must be a prefix of their own.
ABSENCE_SUBJECT = _pattern(rf"{_TAG}(?:{_ABSENT}\s?(?:[:：]|re:)|auto: .*out of the office)|[\[(【]{_ABSENT}[\])】]")
ABSENCE_WORDS = _pattern(rf"{_ABSENT}|\b(?:vacation|on leave|abwesend|absente?|ausente|afwezig)\b")
BOUNCE_SUBJECT = _pattern(
    _any("""undeliver|returned mail|failure notice|delivery (?:status|fail|has failed|notification|report|delayed)
        mail (?:delivery|system error|failure)|could not be delivered|not delivered|non-?delivery|unzustellbar
        non remis|no se puede entregar|non recapitabile|onbestelbaar|não é possível entregar|не удается доставить
        退信|未送达|无法投递|配信不能|配信できません""")
)
STILL_TRYING = _pattern(
    _any("""\\(delay\\)|delayed mail|delivery (?:is |has been )?delayed|warning: message .{0,40} delayed|warning only
        only a warning|still being retried|has not yet been delivered|delivery incomplete
        (?:do not|don't) need to resend|will (?:retry|keep trying|continue to try|be retried)""")
)
