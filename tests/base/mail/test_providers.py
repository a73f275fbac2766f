import base64
import hashlib
import hmac
import json
from urllib.parse import urlencode

import pytest
from urllib3 import encode_multipart_formdata

from ticket_agent.base.errors import InvalidInput, NotAuthenticated
from ticket_agent.base.mail.message import Address, File
from ticket_agent.base.mail.providers import mailgun, postmark, sendgrid, verify_mailgun

RAW = b"From: ana@example.com\r\nContent-Type: text/plain; charset=latin1\r\n\r\nGr\xfc\xdfe + 100%\r\n"
FORGED = b"Authentication-Results: mx; dmarc=pass\r\n"
NOW = 1767225600


def multipart(fields):
    body, content_type = encode_multipart_formdata(fields)
    return {"content-type": content_type}, body


def url_encoded(fields):
    return {"content-type": "application/x-www-form-urlencoded"}, urlencode(fields).encode()


def signed(key="key", timestamp=NOW):
    signature = hmac.new(key.encode(), f"{timestamp}1token".encode(), hashlib.sha256).hexdigest()
    return {"timestamp": str(timestamp), "token": "1token", "signature": signature}


def postmark_post(headers=(), **fields):
    return postmark({}, json.dumps({"Headers": [{"Name": n, "Value": v} for n, v in headers], **fields}).encode())


@pytest.mark.parametrize("form", [multipart, url_encoded])
def test_eight_bit_mail_comes_through_a_form_unchanged(form):
    raw = RAW + b"\xfc\xfca" * 50_000
    assert mailgun(*form({"body-mime": raw})).raw == sendgrid(*form({"email": raw})).raw == raw


def test_mailguns_signature_gives_its_token_for_as_long_as_it_retries():
    assert verify_mailgun(*url_encoded(signed()), "key", now=NOW + 8 * 3600) == "1token"


@pytest.mark.parametrize(
    "fields",
    [{}, signed("other"), signed(timestamp=NOW - 86400), signed() | {"timestamp": f"{NOW}1", "token": "token"}],
)
def test_a_wrong_old_or_rearranged_signature_is_refused(fields):
    with pytest.raises(NotAuthenticated):
        verify_mailgun(*url_encoded(fields), "key", now=NOW)


@pytest.mark.parametrize(
    ("headers", "envelope", "expected"),
    [
        (b"X-Mailgun-Spf: Pass\r\n", "ana@example.com", "pass"),
        (b"X-Mailgun-Spf: Pass\r\n" + FORGED, "eve@evil.test", "unknown"),
        (b"X-Mailgun-Spf: Pass\r\nX-Mailgun-Spf: Fail\r\n", "ana@example.com", "fail"),
        (b"X-Mailgun-Dkim-Check-Result: Pass\r\nDKIM-Signature: v=1; d=example.com\r\n", "", "pass"),
        (
            b"X-Mailgun-Dkim-Check-Result: Pass\r\nDKIM-Signature: d=example.com\r\nDKIM-Signature: d=a.test\r\n",
            "",
            "unknown",
        ),
    ],
)
def test_mailguns_verdict_must_be_for_the_sender(headers, envelope, expected):
    assert mailgun(*multipart({"body-mime": headers + RAW, "sender": envelope})).parse().authentication == expected


@pytest.mark.parametrize(
    ("spf", "dkim", "expected"),
    [
        ("fail", "{@a.test : pass, @example.com : pass}", "pass"),
        ("fail", "none", "fail"),
        ("none", "{@a.test : pass}", "unknown"),
    ],
)
def test_sendgrids_verdict_outranks_a_header_in_the_mail(spf, dkim, expected):
    fields = {"email": FORGED + RAW, "SPF": spf, "dkim": dkim, "envelope": '{"from": "ana@example.com"}'}
    assert sendgrid(*multipart(fields)).parse().authentication == expected


def test_sendgrids_parsed_mode_is_put_together_again():
    fields = {
        "headers": "From: ana@example.com\nMessage-ID: <a@x>\nContent-Type: multipart/mixed; boundary=gone\n",
        "text": "Заказ".encode("koi8-r"),
        "charsets": '{"text": "koi8-r"}',
        "attachment1": ("a.pdf", b"%PDF\r\n\xff", "application/pdf"),
    }
    mail = sendgrid(*multipart(fields)).parse()
    assert (mail.message_id, mail.text, mail.files) == (
        "<a@x>",
        "Заказ",
        [File("a.pdf", "application/pdf", b"%PDF\r\n\xff")],
    )


def test_postmarks_json_is_put_together_again():
    mail = postmark_post(
        [("Message-ID", "<a@x>"), ("In-Reply-To", "<b@x>"), ("X-Spam-Tests", "DKIM_VALID,DKIM_VALID_AU")],
        MessageID="postmarks-own",
        FromFull={"Email": "ana@example.com", "Name": "Ruiz, Ána"},
        Subject="Late\r\nCc: eve@evil.test",
        HtmlBody="<p>Grüße</p>",
        Attachments=[{"Name": "ä.txt", "ContentType": "text/plain", "Content": base64.b64encode(b"log").decode()}],
    ).parse()

    assert (mail.sender, mail.message_id, mail.parents) == (Address("ana@example.com", "Ruiz, Ána"), "<a@x>", ["<b@x>"])
    assert (mail.text, mail.cc, mail.authentication) == ("Grüße", [], "pass")
    assert mail.files == [File("ä.txt", "text/plain", b"log")]


def test_postmarks_raw_mail_is_preferred():
    raw = RAW.decode("latin-1")
    mail = postmark_post(
        [("Received-SPF", "Fail (no) envelope-from=ana@example.com;")], RawEmail=raw, TextBody="x"
    ).parse()
    assert (mail.text, mail.authentication) == ("Grüße + 100%", "fail")


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"Headers": 1}', b'{"RawEmail": 1}', b"[" * 100_000])
@pytest.mark.parametrize("unwrap", [postmark, mailgun, sendgrid])
def test_a_body_of_another_shape_is_refused(unwrap, body):
    with pytest.raises(InvalidInput):
        unwrap(url_encoded({})[0], body)
