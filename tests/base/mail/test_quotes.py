import textwrap

import pytest

from ticket_agent.base.mail.parsing import NO_TEXT, compare_with_thread, parse_mail


def text_of(body, subject="Re: Order", subtype="plain", thread=None):
    headers = f"From: ana@example.com\nSubject: {subject}\nContent-Type: text/{subtype}; charset=utf-8\n\n"
    mail = parse_mail((headers + body).encode())
    return (compare_with_thread(mail, thread) if thread else mail).text


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "attribution",
    [
        "On Monday, Help wrote:",
        "Help wrote:",
        "Help <help@example.org> writes:",
        "On Mon, 5 Jan 2026 at 09:00, The Help Desk of a Shop\n<help@example.org> wrote:",
        "On Mon, Jan 5, 2026 at 9:00 AM Help <help@example.org>\nwrote:",
        "On Monday, January 5, 2026,\n9:00 AM, Help <help@example.org> wrote:",
        "Am 05.01.26 um 09:00 schrieb Help:",
        "Am Mo., 5. Jan. 2026 um 09:00 Uhr schrieb Help <\nhelp@example.org>:",
        "Le lun. 5 janv. 2026 à 09:00, Help <help@example.org> a\nécrit :",
        "El lun, 5 ene 2026 a las 9:00, Help (<help@example.org>) escribió:",
        "Op 5 jan. 2026 om 09:00 heeft Help <help@example.org> het volgende geschreven:",
        "W dniu 5.01.2026 o 09:00, Help pisze:",
        "пн, 5 янв. 2026 г. в 09:00, Help <help@example.org>:",
        "2026年1月5日(月) 9:00 Help <help@example.org>:",
        "Help <help@example.org> 于2026年1月5日周一 09:00写道：",
        "2026년 1월 5일 (월) 오전 9:00, Help <help@example.org>님이 작성:",
        "\u202bבתאריך יום ב׳, 5 בינו׳ 2026 ב-9:00 מאת Help <help@example.org>:\u202c",
        "Ar 5 Ion 2026 am 09:00, ysgrifennodd Help <help@example.org>:",
        "2026/1/5 Help <help@example.org>",
        "Quoting Help <help@example.org>:",
        "-------- Original Message --------\nOn 5 Jan 2026, 09:00, Help wrote:",
    ],
)
def test_a_marked_quotation_goes_with_its_attribution(attribution, gap):
    assert text_of(f"On Friday it broke again{gap}{attribution}\n\n> Old words\n>> Older") == "On Friday it broke again"
    nested = "".join(f"> {line}\n" for line in attribution.split("\n"))
    reply = f"Again\n\nHelp wrote:\n> Old words\n>\n{nested}>\n>> Older"
    assert text_of(reply, thread=["Old words", "Older"]) == "Again"


@pytest.mark.parametrize(
    "opening",
    [
        "________________________________\nFrom: Help <help@example.org>\nSent: Monday\nTo: Ana\nSubject: Order",
        "Von: Help\nGesendet: Montag, 5. Januar 2026 09:00\nAn: Ana\nBetreff: Order",
        "Gesendet: Montag, 05. Januar 2026\nVon: Help <help@example.org>\nAn: Ana\nBetreff: Order",
        "De : Help\nEnvoyé : lundi 5 janvier 2026\nÀ : Ana\nObjet : Order",
        "From: Help <help@example.org>\nDate: Monday, 5 January 2026\nTo: Ana\nSubject: Order",
        "发件人： Help\n发送时间： 2026-01-05 09:00\n收件人： Ana\n主题： Order",
        "------------------ 原始邮件 ------------------",
        "-------- Original message --------From: Help <help@example.org> Date: 05/01/2026",
        "    On Monday, January 5, 2026, 09:00:00 AM GMT, Help <help@example.org> wrote:",
        "On Monday, January 5, 2026, 09:00:00 AM GMT, Help <\nhelp@example.org> wrote:",
        "---- On Mon, 05 Jan 2026 09:00:00 +0000 Help <help@example.org> wrote ---",
        "在 2026-01-05 09:00:00，Help <help@example.org> 写道：",
        "##- Please type your reply above this line -##",
    ],
)
def test_unmarked_history_goes_from_its_opening_on(opening):
    assert text_of(f"Still broken.\n\n{opening}\n\nOld words") == "Still broken."
    assert text_of(f"Still broken.\n\n{opening}\n\nOld words", thread=["Old words"]) == "Still broken."


@pytest.mark.parametrize("subject", ["Order", "Re: Order"])
@pytest.mark.parametrize(
    "text",
    [
        "Please change my trip.\nFrom: London\nTo: Paris\nDate: 5 January 2026\nThanks",
        "I get this error:\n> 500 Internal error\nWhat now?",
        "On 5 January 2026 the courier wrote:\nparcel lost\nIs that true?",
        "On 5 January 2026 at 09:00 the courier wrote:\nparcel lost\nIs that true?",
        "New request\nFrom: Ana <ana@example.com>\nSubject: Help\n\nMessage: it broke",
        "My parcel weighs\n>5 kg. Is that fine?",
        "Look.\n\n---------- Forwarded message ---------\nFrom: Ben\nSent: Monday\nSubject: x\n\nLost",
        "Answers below in red.\n\nFrom: Help\nSent: Monday\nTo: Ana\nSubject: Order\n\nWhich model? X200",
    ],
)
def test_a_customers_own_words_are_kept_whole(text, subject):
    assert text_of(text, subject) == text


def test_labelled_lines_above_the_history_are_the_writers_own():
    assert text_of("Yes\nDate: 5 May\n\nFrom: Help\nSent: Monday\nSubject: Order\n\nOld") == "Yes\nDate: 5 May"


@pytest.mark.parametrize("thread", [None, ["Which model?\nWhich colour?"]])
def test_inline_answers_come_with_their_questions(thread):
    text = text_of("On Monday, Help wrote:\n> Which model?\nX200\n> Which colour?\nBlue", "Order", thread=thread)
    assert text == "> Which model?\nX200\n\n> Which colour?\nBlue"


ASKED = """Hello Ana,

No need to send the lamp back yet. Is the cable damaged? Do you want the green one or the red one?

Did you keep the box that the lamp came in, with the label that the courier put on it?
May we call you?

Rita
The shop"""
OUTLOOK = "From: Help <help@example.org>\nSent: Monday\nTo: Ana\nCc: Ben\nSubject: Order\nImportance: High\n\n"


def quoted(text, width=72):
    return "\n".join(f"> {line}" for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, width) or [""])


@pytest.mark.parametrize("width", [12, 30, 72])
def test_a_quotation_goes_however_it_is_wrapped(width):
    assert text_of(f"Thanks\n\nHelp wrote:\n{quoted(ASKED, width)}", thread=[ASKED]) == "Thanks"
    assert text_of(f"Help wrote:\n{quoted(ASKED, width)}\n\nThanks", thread=[ASKED]) == "Thanks"
    assert text_of(f"Help wrote:\n{quoted(ASKED, width)}", thread=[ASKED]) == NO_TEXT


def test_links_and_pictures_that_a_program_adds_to_a_quotation_are_no_new_words():
    history = "[image: Logo]\nSee *the guide* at\nexample.org/a<https://safe.example.net/?u=1>"
    assert text_of(f"Thanks\n\n{OUTLOOK}{history}", thread=["See the guide at example.org/a"]) == "Thanks"


@pytest.mark.parametrize("answer", ["No", "the green one", "✓"])
def test_answers_typed_into_outlooks_history_come_with_their_questions(answer):
    history = ASKED.replace("on it?\n", f"on it?\n{answer}\n").replace("call you?", "call you? Yes, after five")
    assert text_of(f"Hello\n\n{OUTLOOK}{history}", thread=[ASKED]) == (
        "Hello\n\n> Did you keep the box that the lamp came in, with the label that the courier put on it?\n"
        f"{answer}\nMay we call you? Yes, after five"
    )


def test_words_typed_inside_a_marked_quotation_are_kept():
    inside = quoted(ASKED).replace("> May we", "> I threw it away.\n> May we")
    assert text_of(f"Help wrote:\n{inside}", thread=[ASKED]).split("\n") == [
        "> Did you keep the box that the lamp came in, with the label that the",
        "> courier put on it?",
        "I threw it away.",
    ]


DISCLAIMER = "This message is confidential, and meant only for the person to whom it is addressed."
FIRST_CONTACT = "Sie erhalten nicht oft E-Mails von help@example.org<https://aka.ms/LearnAboutSenderIdentification>"


@pytest.mark.parametrize(
    "history",
    [
        f"CAUTION: This mail comes from outside the company. Do not open its links or files.\n\n{ASKED}",
        f"{FIRST_CONTACT}\n\n{ASKED}",
        f"{ASKED}\n\n{DISCLAIMER}",
        ASKED.replace("Ana,", "Ana,&nbsp;"),
    ],
    ids=["banner", "first contact", "disclaimer", "entity"],
)
def test_what_servers_and_programs_add_to_the_history_is_not_the_writers(history):
    assert text_of(f"Thanks\n\n{OUTLOOK}{history}", thread=[ASKED]) == "Thanks"


def test_a_link_that_a_filter_rewrote_is_no_new_word():
    history = "See https://safe.example.net/?url=https%3A%2F%2Fexample.org%2Fa&data=05 for the steps."
    assert text_of(f"Thanks\n\n{OUTLOOK}{history}", thread=["See https://example.org/a for the steps."]) == "Thanks"


@pytest.mark.parametrize(
    ("own", "history"),
    [
        ("Hello", f"{{}}\n\n{ASKED}"),
        ("", f"URGENT: {{}}\n\n{ASKED}"),
        ("", f"{ASKED}\n\n{{}}"),
        ("See below", f"{ASKED}\n\n{{}}"),
        ("Hello", ASKED.replace("Rita\nThe shop", "{}")),
    ],
)
def test_a_long_answer_at_either_end_of_the_history_is_kept(own, history):
    answer = "The lamp has still not come, and I would now like to cancel the whole of order 5512."
    assert answer in text_of(f"{own}\n\n{OUTLOOK}{history.format(answer)}", thread=[ASKED])


def test_an_answer_comes_with_its_question_although_a_remark_follows_that():
    asked = "> Which model is it?\n> The label is underneath."
    assert text_of(f"Help wrote:\n{asked}\nX200") == f"{asked}\nX200"


def test_a_forward_from_outlook_is_told_from_a_reply_by_its_subject():
    text = "FYI\n\nFrom: Courier\nSent: Monday\nTo: Ana\nSubject: Lost\n\nParcel 17 is lost"
    assert (text_of(text, "WG: Lost"), text_of(text, "RE: FW: Lost")) == (text, "FYI")


def test_a_forward_that_apple_mail_quotes_is_kept():
    assert text_of("See\n\n> Begin forwarded message:\n>\n> Parcel 17 is lost").endswith("\nParcel 17 is lost")


def test_a_mail_of_only_a_quotation_is_kept_where_no_thread_holds_it():
    assert text_of("On Monday, Help wrote:\n> Old words").endswith("> Old words")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("A<div>On Monday, Help wrote:</div><blockquote>Old</blockquote>B", "A\n\nB"),
        ("<blockquote>Size?</blockquote>M<blockquote>Colour?</blockquote>Red", "> Size?\nM\n\n> Colour?\nRed"),
        ("<p>A</p><hr><div id=divRplyFwdMsg><b>From:</b> Help<br><b>Sent:</b> Monday<br>Subject: x</div>Old", "A"),
        ("A<div class=yahoo_quoted><div>Help a écrit :</div><div>Old</div></div>", "A"),
        ('A<blockquote style="margin:0 0 0 40px;border:none">Indented</blockquote>', "A\n\nIndented"),
        ("<table><tr><td>Order</td><td>17</td></tr></table><ul><li>a<li>b</ul>", "Order 17\n\n- a\n- b"),
        ('<style>p{}</style><script>x</script><p style="display: none">hidden</p>A&amp;B', "A&B"),
        ('<a href="https://example.com/a">this</a> <img src="https://example.com/t">', "this (https://example.com/a)"),
        ("<html><body>A</body></html><p>B", "A\n\nB"),
    ],
)
def test_html_reads_as_its_visible_new_text(html, text):
    assert text_of(html, subtype="html") == text


@pytest.mark.parametrize(("answer", "with_question"), [("No.", True), ("It stopped after the update. " * 12, False)])
def test_a_lone_answer_below_a_quotation_gets_its_question_only_if_it_is_short(answer, with_question):
    quotation = "On Monday, Rita <rita@example.org> wrote:\n> Does it still start?"
    body = f"Hello,\n{quotation}\n\n{answer}\n\n> Rita\n\n____________\nThe users' list"
    text = parse_mail(f"From: ana@example.com\n\n{body}".encode()).text
    assert (answer.strip() in text, "Does it still start?" in text) == (True, with_question)
