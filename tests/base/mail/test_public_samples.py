import json

import pytest

from tests.support.public_data import PUBLIC_DATA
from ticket_agent.base.mail.parsing import parse_mail

FOLDER = PUBLIC_DATA / "mail"
if not FOLDER.is_dir():
    pytest.skip("the public mail samples are not in PUBLIC_DATA", allow_module_level=True)

SAMPLES = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_text().splitlines()]
HEADERS = {
    "eml": b"",
    "text_body": b"From: ana@example.com\nContent-Type: text/plain; charset=utf-8\n\n",
    "html_body": b"From: ana@example.com\nContent-Type: text/html; charset=utf-8\n\n",
}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["file"])
def test_a_public_sample_gives_its_expected_result(sample):
    mail = parse_mail(HEADERS[sample["format"]] + (FOLDER / sample["file"]).read_bytes())

    text = " ".join(mail.text.split())
    assert [wanted for wanted in sample["must_contain"] if wanted not in text] == []
    assert [unwanted for unwanted in sample["must_not_contain"] if unwanted in text] == []
    assert (mail.kind, mail.unreadable) == (sample["kind"], None)
    if sample["format"] == "eml":
        assert (mail.sender and mail.sender.email) == sample["from_email"]
        assert mail.subject == (sample["subject"] or "")
