"""Model-written padding that turns a bare sentence into a long ticket.

Settings were chosen with DEVELOPMENT. SCORING shares no sentence with it and is used only for the published figures.
"""

import random
import textwrap
from dataclasses import dataclass


@dataclass(frozen=True)
class Padding:
    """Each field holds its choices, separated by |."""

    greetings: str
    openings: str
    stories: str
    references: str
    closings: str
    signatures: str
    footers: str

    def wrap(self, question: str, chance: random.Random) -> str:
        def pick(choices: str) -> str:
            return chance.choice(choices.split("|")).format(n=chance.randrange(10**5, 10**8))

        question = question.strip()
        if chance.random() < 0.8 and question[-1].isalnum():
            question += "." if question.isascii() else "。"
        before, after = [pick(self.openings), pick(self.stories)], [pick(self.references), pick(self.closings)]
        gap = chance.choice(["\n\n", "\n", " " if question[-1] in ".?!。？" else "\n"])
        body = gap.join([" ".join(before), question, " ".join(after)])
        if chance.random() < 0.2:
            body = "\n".join(textwrap.fill(line, 72) for line in body.split("\n"))
        return "\n\n".join([pick(self.greetings), body, pick(self.signatures), pick(self.footers)]).strip()


DEVELOPMENT = Padding(
    greetings="Hi,|Hello team,|Dear Sir or Madam,|Good morning!|Hey guys|Dear Customer Support,|Morning,",
    openings="I hope you're all keeping well.|Sorry for writing so late in the day.|Long-time user here."
    "|I've used you for about three years and have generally been pleased.|This is Priya Nair writing from Bristol."
    "|I wasn't sure who to contact, so please forward this if needed.|I read the help centre and am none the wiser.",
    stories="My sister is getting married on Saturday, so things are a little chaotic.|It has rained here for days."
    "|I'm a nurse and rarely get a free minute.|We are renovating the kitchen and there is dust everywhere."
    "|I'm typing this one-handed with a baby asleep on me.|My neighbour said you were quick to answer.|"
    "|I just came home from two weeks in Spain.|I spoke with a lovely lady on your team last spring.",
    references="Order number: {n}.|My customer ID is C-{n}.|Ref #{n}|You'll find me under priya{n}@example.com."
    "|In case it helps, the account number is {n}.|My phone number is +44 7700 {n}.|",
    closings="I'd appreciate a swift response.|Let me know what you need from me.|Thanks a million for any pointers."
    "|Could you get back to me today?|Hope to hear from you soon.|Sorry again for the trouble.",
    signatures="Kind regards,\nPriya Nair\nFinance Director, Nair & Webb LLP\n+44 117 496 0000|Thanks,\nTom"
    "|Cheers, Sam|Best,\nDr. Ann Okoro\nDepartment of Chemistry\nwww.example.org|-- \nLee Park\n3 Mill Lane, York|Jo",
    footers="||Sent from my iPhone|This e-mail is intended only for the addressee and may contain privileged "
    "information. If you received it in error, please destroy all copies."
    "|On Mon, 4 Mar 2024 at 09:12, Support <help@example.com> wrote:\n> Your refund has been issued.\n> Anything else?",
)

SCORING = Padding(
    greetings="Hello there,|To the support department:|Good afternoon,|hi folks|Dear Helpdesk Team,|Howdy!",
    openings="Trust the new month is treating you kindly.|First time getting in touch, so bear with me."
    "|We've been loyal clients since your early days and rarely have cause to write.|Marcus Oyelaran here again."
    "|Your chat window kept closing on me, hence the email.|Pardon any typos, English is my third language."
    "|Before anything else, hats off for the new look, it's very smart.",
    stories="I run a small bakery and this is our busiest season.|My son set all this up for me before he left for "
    "university.|I'm recovering from a knee operation, so I finally have time for paperwork.|It's been one of those "
    "days, the dog got out and the boiler packed in.|I'm between meetings, so I'll be brief.|We moved to the coast "
    "last year and love it here.|A coworker and I were discussing this over lunch and neither of us knew.",
    references="Membership no. {n}, should you need it.|(Case {n})|Quoting order ORD-{n} as requested on the form."
    "|The email on file is m.oye{n}@example.net.|Client reference: {n}|Daytime telephone: 020 {n}",
    closings="Whatever you can tell me would be most welcome.|I'll keep an eye on my inbox.|Much obliged."
    "|Do shout if anything above is unclear.|Ideally I'd like this wrapped up before Friday.|Grateful as ever.",
    signatures="Yours faithfully,\nMarcus Oyelaran\nOwner, Crumb & Crust Bakery\nTel 020 7946 0958|Ta,\nBev"
    "|Warm wishes\nHelen Marsh (she/her)\nProcurement Lead\nMarsh Logistics, 88 Dock Street, Hull|- Dev"
    '|Take care,\nRosa\n"Be the change you wish to see"',
    footers="|Sent from Outlook for iOS|NOTICE: The contents of this transmission are private and may be legally "
    "protected. We accept no liability for damage caused by malware. Think before you print."
    "|-----Original Message-----\nFrom: Support\nSent: Tuesday\nSubject: Welcome\n\nYour new card is on its way.",
)

CHINESE = Padding(
    greetings="您好！|客服你好，|尊敬的客服团队：|哈喽",
    openings="我是你们的老用户了，一直觉得还不错。|不好意思这么晚打扰。|第一次给你们写信。|有个问题想咨询一下。",
    stories="最近工作比较忙，一直没顾上。|这几天家里来了客人。|朋友说你们回复很快。|",
    references="我的手机号是139{n}。|工单编号：{n}。|联系电话 138{n}|",
    closings="麻烦尽快回复，谢谢！|辛苦了。|盼复。|有需要的话可以再联系我。",
    signatures="祝好\n王芳|谢谢\n李明\n华信贸易有限公司|张先生",
    footers="|发自我的iPhone",
)
