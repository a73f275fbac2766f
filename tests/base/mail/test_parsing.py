import base64
from datetime import UTC, datetime
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ticket_agent.base.mail import bodies, parsing
from ticket_agent.base.mail.bodies import CUT
from ticket_agent.base.mail.message import Address, Bounce
from ticket_agent.base.mail.parsing import LONGEST_TEXT, NO_TEXT, parse_mail
from ticket_agent.base.mail.thumbnails import SIDE, thumbnail
from ticket_agent.base.text.cleaning import storable

HTML = "Content-Type: text/html"


def read(*headers, body="Help", sender="ana@example.com"):
    lines = [line if isinstance(line, bytes) else line.encode() for line in (*headers, f"From: {sender}", "", body)]
    return parse_mail(b"\r\n".join(lines))


def is_automated(mail):
    return mail.kind != "message" or bool(mail.automation or mail.list_marks)


def multipart(*parts, kind="mixed", headers=(), **options):
    body = "".join(f"--b\r\n{part}\r\n" for part in parts) + "--b--\r\n"
    return read(f"Content-Type: multipart/{kind}; boundary=b", *headers, body=body, **options)


def encoded(headers, content):
    return f"{headers}\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(content).decode()}"


def picture(width, height, kind="PNG", mode="RGB", **options):
    Image.new(mode, (width, height)).save(saved := BytesIO(), kind, **options)
    return saved.getvalue()


def test_an_absence_notice_is_recognised():
    mail = read("Subject: Automatic reply: Ticket 42", "Auto-Submitted: auto-replied", body="Back Monday.")
    assert (mail.kind, is_automated(mail)) == ("auto_reply", True)


def test_a_bare_bounce_is_recognised():
    mail = read(
        "Return-Path: <>", "Subject: failure notice", sender="MAILER-DAEMON@mx.example.com", body="No such user."
    )
    assert (mail.kind, is_automated(mail), mail.bounce) == (
        "bounce",
        True,
        Bounce([], [], "No such user.", True),
    )


def test_mail_without_an_id_is_known_by_its_content():
    again = read("Received: by mx2", "Subject: Hi", body="Help\r\n")
    assert read("Subject: Hi").key == again.key != read("Subject: Hi", body="More help").key


def test_gbk_is_read_under_the_label_gb2312():
    headers = "Content-Type: text/plain; charset=gb2312", "Content-Transfer-Encoding: quoted-printable"
    assert read(*headers, body="=C4=E3=BA=C3=A8C").text == "你好–"


def test_nul_is_dropped():
    mail = read("Subject: =?utf-8?Q?a=00b?=", body="order\0 17")
    assert (mail.subject, mail.text) == ("ab", "order 17")


@pytest.mark.parametrize(
    ("header", "filler"),
    [
        ("Subject: Characters", "word " * 20_000),
        ("Subject: Lines", "a\n" * 30_000),
        ("Subject: Bytes", ("Ä" * 38 + "\n") * 30_000),
        (HTML, "<p>a</p>" * 30_000),
        (HTML, "<p>" + "word " * 500_000),
    ],
    ids=["characters", "lines", "bytes", "tags", "bytes of HTML"],
)
def test_a_huge_body_keeps_both_ends_around_a_notice(header, filler):
    text = read(header, body=f"See below\n{filler}\nCancel order 881").text
    assert (text[:9], text[-16:], CUT in text, len(text) <= LONGEST_TEXT) == (
        "See below",
        "Cancel order 881",
        True,
        True,
    )


@pytest.mark.parametrize("charset", ["gbk", "utf-16"])
def test_the_end_of_a_huge_body_keeps_its_characters(charset):
    content = (("我的订单" * 10 + "\n") * 30_000 + "取消 881").encode(charset)
    assert multipart(encoded(f"Content-Type: text/plain; charset={charset}", content)).text.endswith("订单\n取消 881")


def test_a_part_after_a_huge_one_is_still_read():
    assert multipart("\n" + "word " * 500_000, "\nCancel order 881").text.endswith("Cancel order 881")


def test_white_space_and_nesting_leave_the_words():
    assert read(HTML, body=f"<p>Hi{' ' * 500_000}there</p>").text == "Hi there"
    assert read(HTML, body="<div>" * 2000 + "Help" + "</div>" * 2000).text == "Help"
    assert read(HTML, body="<div>" * 15_000 + "Help").text == "Help"


def test_an_html_fragment_is_read():
    assert read(HTML, body="<body><p>Printer is down</p></body>").text == "Printer is down"


def test_one_id_does_not_make_two_senders_or_two_texts_one_mail():
    same = "Message-ID: <a@example.com>"
    assert read(same).key == read("Received: by mx", same).key
    assert len({read(same).key, read(same, sender="eve@example.net").key, read(same, body="Other").key}) == 3


def test_parents_are_nearest_first_and_never_empty():
    assert read("In-Reply-To: <c@x> (Ana)", "References: <a@x>,<b@\r\n x> <> <c@x>").parents == [
        "<c@x>",
        "<b@x>",
        "<a@x>",
    ]
    assert read("In-Reply-To:", "References: <>", "Message-ID: <>").parents == []
    assert read("Message-ID: a@x").message_id == "<a@x>"


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Ruiz, Ana <Ana@Example.com>", "Ruiz, Ana"),
        ('"ben@example.net" <ana@example.com>', "ben@example.net"),
        ("ben@example.net <ana@example.com>", "ben@example.net"),
        ("=?utf-8?q?Ben_<ben@example.net>,?= <ana@example.com>", "Ben <ben@example.net>,"),
        ("ana@example.com (Ana)", "Ana"),
        ("=?utf-8?b?ww==?= =?utf-8?b?gW5h?=<ana@example.com>", "Ána"),
        ('"Ana \\"A\\" Ruiz" <ana@example.com>', 'Ana "A" Ruiz'),
        ("Ana <ana@example.com", "Ana"),
        ("Team: ana@example.com;", ""),
    ],
)
def test_the_sender_is_the_address_and_never_the_name(header, name):
    assert read(sender=header).sender == Address("ana@example.com", name)


@pytest.mark.parametrize(
    ("date", "expected"),
    [("Thu, 1 Jan 2026 10:00:00 +0100", datetime(2026, 1, 1, 9, tzinfo=UTC)), ("32 Jan 2026 09:00", None), ("", None)],
)
def test_a_date_is_utc_or_absent(date, expected):
    assert read(f"Date: {date}").date == expected


@pytest.mark.parametrize(
    ("text", "actual", "label"),
    [
        ("Grüße, 5 €", "cp1252", "iso-8859-1"),
        ("Grüße", "utf-8", "iso-8859-1"),
        ("Grüße", "cp1252", "utf-8"),
        ("Grüße", "cp1252", "us-ascii"),
        ("Grüße", "utf-7", "utf-7"),
        ("Grüße", "utf-16", "utf-16"),
        ("Grüße", "utf-8", "zlib"),
        ("Здравствуйте, где мой заказ? Жду уже неделю.", "cp1251", ""),
        ("我的订单还没有到，请帮我查一下。", "gbk", "unknown-8bit"),
        ("Gdzie jest moja przesyłka? Proszę o odpowiedź", "cp1250", ""),
        ("Siparişim nerede? Teşekkürler", "cp1254", ""),
        ("It’s late – €5", "cp1252", ""),
        ("我的订单", "utf-8", "gb2312"),
        ("注文①", "cp932", "shift_jis"),
        ("注文", "iso2022_jp", "ISO-2022-JP"),
        ("주문 똠", "cp949", "ks_c_5601-1987"),
        ("שלום", "iso-8859-8", "iso-8859-8-i"),
        ("สวัสดี", "cp874", "windows-874"),
        ("Łódź", "iso-8859-2", "iso-8859-2"),
        ("谢谢", "gbk", "gb2312"),
        ("我的订单还没有到🙁", "gb18030", "gb2312"),
        ("注文", "iso2022_jp", ""),
        ("주문", "iso2022_kr", "iso-2022-kr"),
        ("注文\n中文", "utf-16", "iso-8859-1"),
        pytest.param("hello there\n" * 1000 + "Где мой заказ? Жду уже неделю", "cp1251", "", id="after much ASCII"),
    ],
)
def test_text_survives_a_narrow_wrong_or_missing_label(text, actual, label):
    assert multipart(encoded(f"Content-Type: text/plain; charset={label}", text.encode(actual))).text == text


def test_a_stray_byte_does_not_change_the_charset_of_the_rest():
    body = "Schöne Grüße aus Köln ".encode() + b"\xa9"
    assert read("Content-Type: text/plain; charset=utf-8", body=body).text == "Schöne Grüße aus Köln \ufffd"


def test_a_raw_subject_is_read_in_the_bodys_charset():
    assert read("Subject: Заказ".encode("koi8-r"), "Content-Type: text/plain; charset=koi8-r").subject == "Заказ"


def test_other_renderings_of_the_text_are_not_files():
    mail = multipart("\nHi", "Content-Type: text/watch-html\n\n<b>Hi</b>", kind="alternative")
    assert (mail.text, mail.files) == ("Hi", [])


def test_a_body_with_a_name_is_still_the_body():
    assert read("Content-Type: text/html; name=message.html", body="<p>Hi").text == "Hi"


def test_flowed_lines_are_joined():
    assert read("Content-Type: text/plain; format=flowed", body="One \r\nline\r\nTwo").text == "One line\nTwo"


FOOTER = "This mail is for the named recipient only. If it is not for you, I ask that you delete it. " * 5


@pytest.mark.parametrize("footer", ["", FOOTER])
@pytest.mark.parametrize("plain", ["", "Open this in a better program.", "Leider kein Text.", "Can you change"])
@pytest.mark.parametrize("shown", ["Can you change the lamp for a green one?", "Order 3310", "请把台灯换成绿色的"])
def test_html_serves_where_the_plain_part_does_not_say_the_same(plain, shown, footer):
    utf8 = "; charset=utf-8"
    mail = multipart(f"\n{plain}\n{footer}", f"{HTML}{utf8}\n\n<p>{shown}<p>{footer}", kind="alternative")
    assert mail.text == f"{shown}\n\n{footer}".strip()


def test_the_plain_part_serves_where_it_says_the_same():
    plain = "My *HTML* viewer shows\nthis <https://example.com/a>"
    shown = 'My <b>HTML</b> viewer shows <a href="https://t.example.net/r/12345">this</a>'
    assert multipart(f"\n{plain}", f"{HTML}\n\n{shown}", kind="alternative").text == plain


@pytest.mark.parametrize("body", ["Help", "--b\n\nHelp", "--other\nContent-Type: text/plain\n\nHelp\n--other--"])
def test_broken_structure_still_gives_the_text(body):
    assert read("Content-Type: multipart/mixed; boundary=b", body=body).text == "Help"


def test_text_on_both_sides_of_a_file_is_kept_and_names_lose_their_paths():
    file = encoded(
        "Content-Type: application/pdf\nContent-Disposition: inline; filename*=utf-8''..%2F%C3%A4.pdf", b"%P"
    )
    mail = multipart("\nBefore", file, "\nAfter")
    assert (mail.text, mail.files[0].name, mail.files[0].content) == ("Before\n\nAfter", "ä.pdf", b"%P")


def test_logos_and_signatures_are_decorative_and_screenshots_are_not():
    logo, screenshot = (
        encoded("Content-Type: image/png\nContent-ID: <i>", picture(*size)) for size in ((120, 40), (900, 90))
    )
    signature = encoded("Content-Type: application/pkcs7-signature", b"x")
    assert [file.decorative for file in multipart("\nHi", logo, screenshot, signature).files] == [True, False, True]
    assert (multipart(logo).text, multipart(logo).files[0].decorative) == (NO_TEXT, False)


def test_a_picture_inside_html_becomes_a_file():
    mail = read(HTML, body=f'See <img src="data:image/png;base64,{base64.b64encode(picture(900, 900)).decode()}"> it')
    assert (mail.text, [file.content for file in mail.files]) == ("See it", [picture(900, 900)])


def test_a_file_past_the_limit_is_named_and_not_kept(monkeypatch):
    monkeypatch.setattr(bodies, "LARGEST_FILE", 3)
    [file] = multipart(encoded("Content-Type: video/mp4; name=a.mp4", b"1234")).files
    assert (file.name, file.content) == ("a.mp4", None)


def test_an_attached_mail_is_forwarded_text_even_if_it_is_a_bounce():
    mail = multipart("\nWhy?", "Content-Type: message/rfc822\n\nFrom: MAILER-DAEMON@example.net\n\nNo such user")
    assert (mail.kind, mail.text[:4], mail.text[-12:], mail.files[0].name) == (
        "message",
        "Why?",
        "No such user",
        "file.eml",
    )


@pytest.mark.parametrize(
    ("headers", "kind", "automated"),
    [
        (["Auto-Submitted: No (a person)"], "message", False),
        (["Subject: Auto reply does not work"], "message", False),
        (["Subject: Undeliverable parcel"], "message", False),
        (["X-Auto-Response-Suppress: DR, RN"], "message", False),
        (["Auto-Submitted: auto-generated", "Reply-To: ben@example.net", "Subject: Vacation hold"], "message", True),
        (["List-Id: <news.example.com>"], "message", True),
        (["Precedence: Bulk"], "message", True),
        (["Auto-Submitted: (x) Auto-Replied; owner=a"], "auto_reply", True),
        (["Subject: Automatische Antwort: Order"], "message", True),
        (["Subject: Automatische Antwort: Order", "X-Auto-Response-Suppress: All"], "auto_reply", True),
        (
            ["Subject: Out of office: leave it next door", "Precedence: list", "List-Id: <a.example.org>"],
            "message",
            True,
        ),
        (["Subject: Delivery has failed", "From: postmaster@example.com"], "message", False),
        (
            ["Subject: Delivery has failed", "From: postmaster@example.com", "Auto-Submitted: auto-replied"],
            "bounce",
            True,
        ),
        (["Precedence: bulk", "Subject: I am out of the office"], "auto_reply", True),
        (["Return-Path: <>", "Subject: Automatic reply: Undeliverable parcel"], "auto_reply", True),
        (["Return-Path: <>", "Subject: Undeliverable: Order"], "bounce", True),
        (["Content-Type: multipart/report; report-type=disposition-notification"], "auto_reply", True),
    ],
)
def test_machine_mail_is_told_from_requests(headers, kind, automated):
    assert (read(*headers).kind, is_automated(read(*headers))) == (kind, automated)


def report(action):
    return multipart(
        "\nSorry.",
        "Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx\n\nFinal-Recipient: rfc822; ok@example.com\n"
        f"Action: relayed\n\nFinal-Recipient: rfc822; Ana@example.com\nAction: {action}\n"
        "Diagnostic-Code: smtp; 550 5.1.1\n No such user",
        "Content-Type: text/rfc822-headers\n\nMessage-ID: <second@example.org>\nReferences: <first@example.org>",
        kind="report; report-type=delivery-status",
        headers=["References: <first@example.org>"],
        sender="MAILER-DAEMON",
    )


def test_a_delivery_report_names_the_mail_and_the_recipient_that_failed():
    assert report("Failed").bounce == Bounce(
        ["<second@example.org>"], ["ana@example.com"], "550 5.1.1 No such user", True
    )
    assert (report("delayed").bounce.failed, report("delivered").kind) == (False, "auto_reply")


def test_a_plain_bounce_is_read_from_its_text():
    text = "Sorry.\n\n<ana@example.com>:\nHost said: 550 Unknown\n\n"
    text += "--- Below this line is a copy\nMessage-ID: <m@x>\n\nWe will retry"
    assert read(sender="MAILER-DAEMON@mx.test", body=text).bounce == Bounce(
        ["<m@x>"], ["ana@example.com"], "550 Unknown", True
    )
    assert not read(sender="MAILER-DAEMON@mx.test", body="This is a warning only.").bounce.failed


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], "unknown"),
        (["mx; dkim=pass header.i=@example.com; spf=fail smtp.mailfrom=a@list.test"], "pass"),
        (["spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=mail.example.com; dkim=none"], "pass"),
        (["mx; dmarc=pass (p=NONE) header.from=example.com"], "pass"),
        (["mx; dmarc=pass header.from=evil.test"], "unknown"),
        (["mx; dkim=pass header.d=notexample.com; spf=pass smtp.mailfrom=example.com@evil.test"], "unknown"),
        (["mx; spf=softfail smtp.mailfrom=example.com"], "fail"),
        (["mx; dmarc=fail header.from=example.com", "mx; dmarc=pass header.from=example.com"], "fail"),
        (["mx; spf=none", "mx; dmarc=pass header.from=example.com"], "unknown"),
        (["mx; dkim=none", "mx; dmarc=fail"], "fail"),
        (['mx; spf=fail (of (x); dmarc=pass) smtp.mailfrom="a; dmarc=pass b"@evil.test'], "fail"),
    ],
)
def test_only_the_providers_aligned_verdict_is_a_pass(results, expected):
    assert read(*(f"Authentication-Results: {result}" for result in results)).authentication == expected


OURS, THEIRS = "Received: from out.example.net by mx.example.org; Mon", "Received: from pc by out.example.net; Mon"


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ([OURS, "mx.example.org", THEIRS], "pass"),
        (["Received: by 2002:db8::1", "Received: by store.internal", "mx.example.org", OURS], "pass"),
        (["Received: by store.example.org", "Received: by inner.example.test", "spf=none", OURS], "pass"),
        (["Received: by inbound-smtp.eu-west-1.amazonaws.com", "amazonses.com", THEIRS], "pass"),
        ([OURS, "mx.example.net"], "unknown"),
        ([OURS, THEIRS, "mx.example.org"], "unknown"),
        ([OURS, THEIRS, "out.example.net"], "unknown"),
        (["Received: from x (helo by mx.example.net) by mx.example.org", "mx.example.net"], "unknown"),
    ],
)
def test_a_verdict_that_the_mail_brought_with_it_is_no_pass(headers, expected):
    """Each entry that is no Received line begins a passing Authentication-Results."""
    passing = "Authentication-Results: {}; dmarc=pass header.from=example.com"
    lines = [line if line.startswith("Received") else passing.format(line) for line in headers]
    assert read(*lines).authentication == expected


def test_a_second_sender_never_passes():
    assert read("Authentication-Results: mx; dmarc=pass", "From: eve@evil.test").authentication == "fail"


def test_unreadable_mail_says_why_and_keeps_its_sender(monkeypatch):
    nested = "".join(f"--{n}\nContent-Type: multipart/mixed; boundary={n + 1}\n\n" for n in range(3000))
    mails = {
        "S/MIME": read("Content-Type: application/pkcs7-mime; name=smime.p7m"),
        "PGP": read(body="-----BEGIN PGP MESSAGE-----\nabc"),
        "nested too deeply": read("Content-Type: multipart/mixed; boundary=0", body=nested),
        "too many parts": multipart(*["\nx"] * 5000),
    }
    monkeypatch.setattr(parsing, "LARGEST_MAIL", 100)
    mails["the limit is"] = read(body="x" * 200)
    for cause, mail in mails.items():
        assert (cause in mail.unreadable, cause in mail.text, mail.sender.email) == (True, True, "ana@example.com")


PIECES = [
    *b"From: |Subject: |Date: |References: |Content-Type: |text/html|multipart/mixed; boundary=b|message/rfc822".split(
        b"|"
    ),
    *b"message/delivery-status|; charset=|; name*=|; name*0*=|utf-7|utf-16|=?utf-7?q?+2AA-?=|=?x?b?A?=|--b|a@b.c".split(
        b"|"
    ),
    *b'Content-Transfer-Encoding: base64|&#0;|&#xd800;|<a href="http://|<blockquote>|\n|\n|\n\n|\0|\xff|<|>|"|(|,'.split(
        b"|"
    ),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40).map(b"".join))
def test_any_bytes_give_storable_text_without_the_last_resort(raw):
    mail = parsing._parse(raw)
    texts = [mail.text, mail.subject, *mail.parents, *(file.name for file in mail.files)]
    assert mail.text
    assert texts == [storable(text) for text in texts]


def test_a_thumbnail_is_small_upright_and_without_metadata():
    exif = Image.Exif()
    exif[0x0112] = 6
    small = Image.open(BytesIO(thumbnail(picture(2000, 1000, "JPEG", exif=exif))))
    assert (small.format, small.size, dict(small.getexif())) == ("JPEG", (SIDE // 2, SIDE), {})


def test_only_whole_pictures_of_a_safe_size_get_a_thumbnail():
    others = [b"<svg/>", b"%PDF-1.7", picture(500, 500)[:100], picture(6000, 6000, mode="1"), picture(9, 9, "TIFF")]
    assert [thumbnail(content) for content in others] == [None] * 5
