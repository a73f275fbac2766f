"""The phrases that the checks recognise, by language. A written draft in any other language goes to review.

Patterns match text in lower case, with straight apostrophes and simplified Chinese characters.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Phrasebook:
    stemmer: str | None
    # Stop words, which claim nothing by themselves.
    neutral: str
    # A greeting, thanks, an apology or an offer of more help.
    courtesy: str
    negation: str
    # A word such as "if", which makes a clause a general rule instead of a statement about this customer.
    condition: str
    # A request to the customer, on which a promise in the next sentence may depend.
    request: str
    # "I have ...", which is never true of a model, because it cannot act.
    i_did: str
    # "I will ...", "we will ..." and "... has been ...". Each is a promise when one of the ACTIONS goes with it.
    i_will: str
    we_will: str
    was_done: str


_ADVERB = r"(?:(?:just|already|now|also|successfully|personally|fully|gone ahead and|went ahead and) ){0,3}"
_DONE = (
    "(?:refunded|cancell?ed|replaced|issued|sent|shipped|dispatched|processed|approved|credited|escalated|forwarded"
    "|updated|changed|deleted|removed|unsubscribed|waived|booked|arranged|sorted|fixed|resolved)"
)

PHRASEBOOKS = {
    "en": Phrasebook(
        stemmer="english",
        neutral="""
            a about above after again all already also always although am an and another any anything are as at back
            be because been before being below between both but by can cannot could did do does doing done each either
            else even every first for from further get give go going got had has have here how however i if in instead
            into is it its just keep know later let like little look make may me might more most much must my need
            next no nor not note now of off on once one only onto or other otherwise our out over own please put
            rather same see shall she should simply since so some still such sure take than that the their them then
            there these they thing this those though through to too try under unless until up upon us use very via
            want was way we well were what when whenever where whether which while who why will wish with within
            without would yes yet you your yours yourself able absolutely actually additional afterwards along
            available case certainly come currently detail directly find follow good great happen happy help include
            information long mean mind mention new news offer option possible prefer provide ready receive reply right
            share start step tell time unfortunately usually visit welcome worry ll re ve don doesn didn isn aren hasn
            haven won wasn st nd rd th
        """,
        courtesy=r"^(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))\b|\b(?:thanks?|sorry|apolog\w+|appreciate"
        r"|understand|regards|sincerely|best wishes|warmly|cheers|hope|congrat\w+|good luck|enjoy|feel free"
        r"|let us know|hesitate|(?:happy|glad|here) to (?:help|assist)|(?:any|other|more|further) (?:other |more "
        r"|further )?(?:questions|help|assistance)|anything else|(?:good|great) question|have an? \w+ day)\b"
        r"|^best$|^no (?:problem|worries)$|^of course$|^happy \w+ing$|^(?:\w+ ){0,4}(?:team|support)$",
        negation=r"\b(?:no|not|never|cannot|nothing|unable|unavailable|ineligible|neither|nor|non|avoid\w*"
        r"|exclud\w+|without|rather than|instead of)\b|n't",
        condition=r"\b(?:if|once(?! again)|when|whenever|after|until|unless|before|as soon as|as long as|provided"
        r"|whether|then|should you|in case|upon|for an? (?:accepted|approved|confirmed))\b",
        request=r"\b(?:please(?! (?:note|wait|rest|be|know|don't|do not))|send us|tell us|let us know)\b",
        i_did=rf"\b(?:i|we|our team)(?:'ve| have| has)? {_ADVERB}(?!need|list|outlined|included|received|missed|caused)"
        r"(?:\w{3,}ed|sent|made|given|gave|taken|took|paid|resent)\b(?<!eed)"
        r"|\bwe (?:accept|approve) your (?:claim|return|request)"
        r"|\bi(?:'ve| have) (?:put|set|reset|let)\b|\b(?:i|we)(?: can)? (?:see|confirm) (?:that )?your\b"
        rf"|\b(?:i'm|i am|we're|we are) {_ADVERB}(?:refund|send|issu|process|cancell?|arrang|escalat|forward|replac"
        r"|updat|chang|investigat|look)ing\b(?! forward)|\bconsider it done\b|\bour (?:records|system) shows?\b",
        i_will=r"\bi(?:'ll| will| shall| can|'m going to| am going to)\b|\blet me\b(?! know)",
        we_will=r"\b(?:we|team|someone|agent|manager|colleague|specialist)(?:'ll| will| shall|'re going to"
        r"| are going to)\b(?! need)|\b(?:refund|replacement|credit|order|money) will be (?=issued|sent|processed"
        r"|refunded|cancel|credited)|\byou(?:'ll| will) (?:be refunded|(?:get|receive) (?:a|your) (?:\w+ )?"
        r"(?:refund|replacement|credit|voucher))",
        was_done=rf"\b(?:has|have|'s|'ve) {_ADVERB}been {_ADVERB}\w+(?:ed|nt|de|set)\b"
        rf"|\byour (?:\w+ ){{1,2}}(?:was|were|is now|is being|is already) {_ADVERB}\w+(?:ed|nt|set)\b"
        rf"|(?:\b(?:was|were|got|has|have|being|all)|\b(?:it|that|this)(?:'s| is)|you're) {_ADVERB}{_DONE}\b"
        rf"|\b{_DONE} (?:\w+ )?for you\b|^(?:(?:you can|you should|please) )?expect (?:an?|the|your)\b"
        r"|\byour (?:complaint|claim|case|request|ticket|order|parcel|package|refund|replacement) is "
        r"(?:with|in|at|under|ready|out|safe)\b"
        r"|\b(?:your|the) (?:\w+ ){1,2}is (?:approved|accepted|confirmed|complete|cancell?ed)"
        r"|(?:\bis|\bare|'re|'s) now \w+ed\b|\bwill now\b|^(?:all )?(?:done|set|sorted)$"
        r"|\b(?:attached|enclosed) (?:is|are)\b"
        r"|\bfind (?:\w+ ){0,3}attached|\bcoming your way|\b(?:is|are) (?:now |already )?on "
        r"(?:its|the|their) way\b|^(?:refund|order|replacement) (?:issued|processed|approved|cancell?ed|sent)$",
    ),
    "zh": Phrasebook(
        stemmer=None,
        neutral="""
            的 了 您 你 我 们 请 是 在 有 和 与 及 或 者 也 都 就 还 会 将 可 以 能 要 需 如 果 若 则 即 并 且 而
            但 这 那 该 此 其 个 些 为 对 于 从 到 至 把 被 让 给 向 由 之 后 前 时 内 中 上 下 一 不 无 没 未 吗
            呢 吧 哦 很 再 已 经 只 所 因 等 进 行 提 供 通 常 般 然 先 另 外 关 相 何 么 支 持 目 直 接 同 样 意
            注 告 知 得 好 大 约
        """,
        courtesy=r"您好|你好|亲爱的|尊敬的|感谢|谢谢|抱歉|对不起|歉意|遗憾|理解|谅解|祝|希望|随时|不便|放心|担心"
        r"|(?:其他|任何|还有)(?:问题|疑问|需要)|有疑问|乐意|很高兴|此致|(?:团队|客服)$",
        negation=r"不(?![同少过锈粘仅便])|无(?!理由|论)|没|未|勿|别",
        condition=r"如(?!下|何)|若|一旦|只要|假如|(?<![小稍随及同最售暂按])[后时](?![间效续])|即可|的话|届时|对于",
        request=r"请(?!您?(?:放心|注意|耐心|稍|谅解))|您可以|麻烦",
        i_did=r"(?:我们?|客服|这边)(?:已|刚|正在)(?!收到|了解)|(?:已经?|正在)(?:成功|经)?[为帮给替][您你]"
        r"|[为帮给替][您你]\w{0,6}(?:好了|完成了|了)|(?:我|经)查(?:询|看|了|到)|查询到",
        i_will=r"我(?!们)(?:会|将|来|可以|这就|马上|现在|立即|[为帮给][您你])"
        r"|(?:这就|马上|现在就?|立即|立刻)[为帮给][您你]",
        we_will=r"(?:我们|客服|专员|同事|团队|经理)\w{0,3}?(?:会|将|马上|立即|这就)|[会将][为帮给][您你]"
        r"|(?:退款|款项)[会将]",
        was_done=r"已(?!包含|使用|付|支付)经?\w{0,4}?(?:退|取消|发|寄|处理|安排|提交|修改|更|升级|转|批准|通过|完成"
        r"|到账|补|重置|受理)"
        r"(?!\w{0,3}的)|正在(?:处理|派送|配送|退款)|在路上|(?:退款?|取消|补发|发出|寄出|发货|修改|提交|通过|批准|重置"
        r"|删除)(?:成功)?了|(?:办|改|处理|安排)[好妥]了|(?:退款|取消|修改)成功",
    ),
    "de": Phrasebook(
        stemmer="german",
        neutral="""
            der die das den dem des ein eine einen einem einer und oder aber sie ihr ihre ihren ihrem ihnen wir uns
            unser unsere ich es ist sind wird werden haben hat kann können muss müssen bitte für von vom mit bei auf
            aus in im an am zu zum zur nach innerhalb wenn dass nicht kein keine auch noch nur dann sich als ja nein
            leider gern
        """,
        courtesy=r"\b(?:hallo|guten tag|sehr geehrte\w*|liebe[r]?|danke?|leid|entschuldig\w+|bedauern|grüßen?|fragen"
        r"|verständnis|team$)\b",
        negation=r"\b(?:nicht|kein\w*|nie|niemals|nein)\b",
        condition=r"\b(?:wenn|falls|sobald|sofern|nachdem|nach|dann|danach|sollten?|anschließend)\b",
        request=r"\b(?:bitte|sie können)\b",
        i_did=r"\b(?:ich habe|habe ich|wir haben|haben wir)\b[^,]{0,80}\b(?:\w*ge\w{3,}(?:t|en)|\w+iert|erstattet"
        r"|veranlasst|überwiesen|bearbeitet|versandt|versendet)\b",
        i_will=r"\b(?:ich (?:werde|erstatte|storniere|sende|schicke|leite)|(?:werde|erstatte|storniere) ich)\b",
        we_will=r"\b(?:wir werden|werden wir|wir (?:erstatten|stornieren|senden|schicken) ihnen|wir melden uns)\b",
        was_done=r"\bwurden?\b[^,]{0,60}(?:erstattet|storniert|versandt|versendet|verschickt|veranlasst|geändert"
        r"|bearbeitet|genehmigt|weitergeleitet|überwiesen)|\bist (?:bereits )?(?:unterwegs|storniert|erstattet)",
    ),
    "fr": Phrasebook(
        stemmer="french",
        neutral="""
            le la les un une des de du et ou mais vous votre vos nous notre nos je il elle est sont être avez avons
            pouvez peut devez veuillez pour par avec sur dans en au aux sous si que qui ne pas plus aussi ce cette ces
            se son sa ses oui non tout qu sera malheureusement
        """,
        courtesy=r"\b(?:bonjour|bonsoir|cher|chère|merci|remercions|désolée?s?|navrée?s?|excuses?|regrettons"
        r"|cordialement|hésitez|questions?|bonne journée|équipe)\b",
        negation=r"\b(?:pas|jamais|aucune?|non|ni)\b",
        condition=r"\b(?:si|s'il|dès|une fois|lorsque|quand|après|ensuite|alors|en cas)\b",
        request=r"\b(?:veuillez|merci de|vous pouvez|envoyez)",
        i_did=r"\b(?:j'ai|nous (?:vous |l')?avons|je (?:vous |l')ai) (?:déjà |bien )?(?:\w+é|transmis|émis|mis"
        r"|fait)e?s?\b|\b(?:je viens|nous venons) d",
        i_will=r"\bje (?:vous )?(?:vais|\w+erai|rembourse|procède|transmets)\b|\bj'annule",
        we_will=r"\bnous (?:vous |l[ea] |l')?(?:allons|\w+rons)\b|\bvous serez\b",
        was_done=r"\b(?:a|ont|avez) (?:déjà |bien )?été (?:\w+é|transmis|émis)e?s?\b|\best en (?:route|cours)",
    ),
    "es": Phrasebook(
        stemmer="spanish",
        neutral="""
            el la los las un una unos de del al y o pero usted su sus tu tus le te lo nos nuestro nuestra es son está
            ser ha han puede puedes debe por favor para con en sobre dentro si sí que no más también este esta se ya
            como cuando
        """,
        courtesy=r"\b(?:hola|estimad[oa]|buen[oa]s|gracias|sentimos|siento|lament\w+|disculp\w+|saludos?|atentamente"
        r"|dudes?|dudas?|preguntas?|equipo)\b",
        negation=r"\b(?:no|nunca|ning\w+|ni)\b",
        condition=r"\b(?:si|cuando|una vez|en cuanto|tras|después|entonces|en caso)\b",
        request=r"\b(?:por favor|puedes?|env[ií]\w+nos)\b",
        i_did=r"\b(?:he|hemos) (?:ya )?(?!recibido)(?:\w+[ai]do|devuelto|hecho)\b|\bacab(?:o|amos) de\b"
        r"|\b(?:reembolsé|cancelé|envié|procesé|emití)|\bya (?:le |te )?\w+amos\b",
        i_will=r"\b(?:voy a|\w+[aei]ré)\b",
        we_will=r"\b(?:vamos a|\w+remos)\b",
        was_done=r"\b(?:han? sido|se (?:le |te )?han?|fue|ya está) (?:\w+[ai]d|devuelt)[oa]s?\b|\bestá en camino",
    ),
    "it": Phrasebook(
        stemmer="italian",
        neutral="""
            il lo la le gli un una uno di del della dei al alla ed ma lei suo sua tuo tua ti ci noi nostro nostra sono
            essere ha hai può puoi deve per favore con in nel su da dal entro se che non più anche questo questa si sì
        """,
        courtesy=r"\b(?:ciao|salve|buongiorno|gentile|grazie|dispiace|spiacenti|scus\w+|saluti|esit\w+|domande|team)\b",
        negation=r"\b(?:non|mai|nessun\w*|no)\b",
        condition=r"\b(?:se|quando|una volta|appena|dopo|poi|in caso)\b",
        request=r"\b(?:per favore|preghiamo|può|puoi|invia\w*ci)\b",
        i_did=r"\b(?:ho|abbiamo) (?:già |appena )?(?:\w+[ai]t[oa]|emesso|provveduto|fatto)\b",
        i_will=r"\b\w+[ei]rò\b",
        we_will=r"\b\w+remo\b",
        was_done=r"\b(?:è|sono) (?:già )?stat[oaie] (?:\w+[ai]t|emess)[oaie]\b|\bè in (?:viaggio|arrivo)",
    ),
    "pt": Phrasebook(
        stemmer="portuguese",
        neutral="""
            os as um uma de do da dos das ao ou mas você seu sua seus lhe nos nosso nossa são está ser tem pode deve
            por favor para com em no na sobre dentro até se que não sim mais também este esta já como quando
        """,
        courtesy=r"\b(?:olá|prezad[oa]|car[oa]|bom dia|obrigad[oa]|agradec\w+|lament\w+|desculp\w+|sentimos"
        r"|atenciosamente|cumprimentos|dúvidas?|equip[ea])\b",
        negation=r"\b(?:não|nunca|nenhum\w*|nem)\b",
        condition=r"\b(?:se|quando|assim que|uma vez|após|depois|então|caso)\b",
        request=r"\b(?:por favor|pode|envie)\b",
        i_did=r"\b(?:reembolsei|cancelei|enviei|processei|emiti|fiz|fizemos|estornei|alterei|encaminhei|solicitei)\b"
        r"|\bjá (?:lhe )?\w+[aá]mos\b|\bacab(?:ei|amos|ámos) de\b|\b\w+ámos\b",
        i_will=r"\b(?:vou|irei|\w+[ae]rei)\b",
        we_will=r"\b(?:vamos|\w+remos)\b",
        was_done=r"\b(?:foi|foram) (?:já )?(?:\w+[ai]d|feit)[oa]s?\b|\bestá a caminho",
    ),
    "nl": Phrasebook(
        stemmer="dutch",
        neutral="""
            de het een en of maar uw je jouw jij wij we ons onze ik is zijn wordt worden heeft hebt kan kunt kunnen
            moet voor van met bij op uit in aan te naar na binnen als dat die dit niet geen ook nog dan er om ja nee
            helaas
        """,
        courtesy=r"\b(?:hallo|beste|geachte|bedankt|dank|spijt|excuses|vervelend|groet(?:en)?|vragen|gerust|team)\b",
        negation=r"\b(?:niet|geen|nooit|nee)\b",
        condition=r"\b(?:als|indien|zodra|wanneer|nadat|na|dan|daarna|mits)\b",
        request=r"\b(?:alstublieft|graag|u kunt|je kunt|stuur)\b",
        i_did=r"\b(?:ik heb|heb ik|w(?:e|ij) hebben|hebben w(?:e|ij))\b[^,]{0,80}\b(?:\w*ge\w{3,}[dt]|terugbetaald"
        r"|verzonden|verstuurd|verwerkt)\b",
        i_will=r"\b(?:ik (?:zal|ga|stuur|annuleer)|(?:zal|ga) ik)\b",
        we_will=r"\b(?:w(?:e|ij) (?:zullen|gaan)|(?:zullen|gaan) w(?:e|ij))\b",
        was_done=r"\b(?:is|zijn|werd)\b[^,]{0,40}\b(?:terugbetaald|teruggestort|geannuleerd|verzonden|verstuurd"
        r"|verwerkt|gewijzigd|goedgekeurd|doorgestuurd|onderweg)\b",
    ),
}

# What a shop can grant. Each pattern covers all languages, so that a translation can be compared with its source.
OFFERS = {
    "a refund": r"refund|reimburs|money (?:goes )?back|(?:difference|payment) back|退款|退钱|退给|退还|退回.{0,4}款"
    r"|退费|erstatt|rembours|reembols|devolveremos|rimbors|estorn|terugbeta|terug(?:ge)?stort",
    "a replacement": r"replac|exchang|new one|resend|reship|补发|换货|更换|换新|重发|ersatz|ersetz|umtausch|remplac"
    r"|échang|reemplaz|sustitu|sostitu|substitu|troca|vervang|ruil",
    "a cancellation": r"cancel|取消|storn(?:o\b|ier)|annul|anul",
    "a discount": r"discount|coupon|voucher|promo|% off|优惠|折扣|\d ?折|代金券|rabatt|gutschein|réduction|remise"
    r"|descuento|cupón|sconto|desconto|cupom|korting",
    "compensation": r"compensat|goodwill|赔偿|补偿|赔付|赠送|赠品|entschädig|dédommag|indemni|indeniz|risarci"
    r"|schadevergoed",
}
ACTIONS = {
    **OFFERS,
    "sending": r"send|sent|ship|dispatch|e-?mail|deliver|发|寄|送|schick|envo[iy]|enverr|expédi|envi|invi|spedi"
    r"|stu(?:ur|ren)",
    "a change": r"chang|updat|reset|delet|remov|waiv|credit|upgrad|unlock|修改|更改|更新|重置|删除|änder|modifi|cambi"
    r"|alter|wijzig",
    "a follow-up": r"escalat|forward|pass (?:this|it|your)|investigat|look into|check|trace|review|get back|contact"
    r"|call"
    r"|in touch|reach out|follow up|answer|respond|arrang|process|fix|resolv|sort|take care of|升级|转交|反馈|核实|调查"
    r"|查|联系|回复|跟进|处理|安排|办理|leite|prüf|meld|transm|vérifi|revis|verific|contatt|contat|encaminh|onderzoek",
}
