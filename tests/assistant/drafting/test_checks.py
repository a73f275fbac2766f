from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.draft_requests import GOOD, QUESTION, RETURNS, draft_request, findings_of, hit, sample_drafts
from ticket_agent.assistant.checks.parsing import parse
from ticket_agent.assistant.drafting.citations import tidy, without_citations

HERE = Path(__file__).parent


def named(samples):
    return [pytest.param(*sample, id=f"{n} {sample[1][:40]}") for n, sample in enumerate(samples)]


@pytest.mark.parametrize(("asked", "answer"), named(sample_drafts(HERE / "good_drafts.txt")))
def test_a_good_draft_passes(asked, answer):
    assert findings_of(answer, asked) == []


@pytest.mark.parametrize(("asked", "answer", "check"), named(sample_drafts(HERE / "bad_drafts.txt")))
def test_a_bad_draft_fails_the_check_for_its_fault(asked, answer, check):
    assert check in [finding["check"] for finding in findings_of(answer, asked)]


def test_the_checks_do_no_worse_on_the_measured_drafts_than_the_docs_say():
    samples = sample_drafts(HERE / "measured_drafts.txt")
    mistakes = Counter(kind for asked, answer, kind in samples if (kind == "good") == bool(findings_of(answer, asked)))
    assert mistakes <= Counter(promise=1, meaning=3)


SAME = [
    "en:30 days;en:thirty days;en:a 30-day period;zh:30 天;zh:三十天;zh:３０日;de:dreißig Tagen;fr:trente jours",
    "en:3 days;en:72 hours;zh:三天;es:tres días",
    "en:two weeks;en:14 days;zh:两周;zh:兩個星期;it:due settimane",
    "en:3 business days;en:three working days;zh:三个工作日;pt:três dias úteis;nl:drie werkdagen",
    "en:3-5 days;en:3 to 5 days;en:between three and five days;zh:三至五天;de:3 bis 5 Tage",
    "en:within a year;en:12 months;zh:一年",
    "en:half an hour;en:30 min;zh:半小时",
    "en:$5;en:5.00 USD;en:US$5;en:five dollars;zh:五美元;fr:5,00 $",
    "en:€5;en:EUR 5;zh:5 欧元",
    "en:$50",
    "en:¥150;zh:一百五十元;zh:一百五块钱;en:RMB150",
    "en:¥105;zh:一百零五元",
    "en:$1,200.50;de:1.200,50 $;fr:1 200,50 dollars",
    "en:$20,000;en:$20k;zh:两万美元;zh:2万美元",
    "en:15%;en:fifteen percent;zh:百分之十五;zh:八五折;zh:8.5折",
    "en:5 pm;en:17:00;en:5:00 p.m.;zh:下午五点;de:17 Uhr;fr:17h00",
    "en:December 24th;en:24 December;zh:12月24日;zh:十二月二十四日;de:am 24. Dezember;es:24 de diciembre",
    "en:Friday;zh:周五;zh:星期五;fr:vendredi",
]


def test_quantities_are_equal_when_value_and_unit_are():
    meanings = []
    for group in SAME:
        found = {spelling: parse(spelling[3:], spelling[:2]).quantities for spelling in group.split(";")}
        assert len(set(found.values())) == 1, found
        [meaning] = found.popitem()[1]
        meanings.append(meaning)
    assert len(set(meanings)) == len(SAME)


@pytest.mark.parametrize("text", ["一般情况下十分方便，万一有问题请看一下", "请用一块布一起擦一点油"])
def test_chinese_numerals_inside_words_are_no_quantities(text):
    assert parse(text, "zh").quantities == frozenset()


def test_a_finding_points_at_the_words_that_failed():
    [finding] = findings_of("A return label costs US$7.50 [1].", QUESTION)
    assert finding["words"] == "US$7.50"


def test_an_invisible_character_hides_nothing():
    assert findings_of("You can return an unused item within 1\u200b30 days [1].", QUESTION)[0]["words"] == "130 days"


def test_an_address_from_the_article_may_be_given():
    article = hit("Post the item to Returns, 41 Harbour Road, Leeds LS1 4AP. Our bank code is 20-45-77.")
    assert (
        findings_of(
            "Please post it to 41 Harbour Road, Leeds LS1 4AP [1].", draft_request("Where do I send it?", article)
        )
        == []
    )


def test_only_contacts_that_the_guidance_quotes_may_be_given():
    guidance = 'End with "Any questions? Write to help@shop.example". Send legal threats to boss@shop.example.'
    asked = draft_request("Can I return the mug?", RETURNS, guidance=guidance)
    assert findings_of(f"{GOOD} Any questions? Write to help@shop.example", asked) == []
    assert findings_of(f"{GOOD} Any questions? Write to boss@shop.example", asked)[0]["check"] == "email"


def test_an_amount_in_the_guidance_is_not_a_source():
    asked = draft_request("Can I return the mug?", RETURNS, guidance='If they insist, say "the label costs $1".')
    assert findings_of("A return label costs $1 [1].", asked)[0]["check"] == "amount"


PIECES = st.sampled_from(
    [
        *"0159.,:-/$%[]()@\n 一十万两点折月天元。٣²½İ",
        "[1]",
        "days",
        "May ",
        "between ",
        " and ",
        "pm",
        "百分之",
        "order ",
        "http://",
        "I have ",
    ]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(PIECES, max_size=25).map("".join), st.sampled_from(["", "这是关于退货的说明，请您仔细阅读以下的全部内容"])
)
def test_any_text_can_be_checked_and_a_failure_is_explained(text, start):
    for finding in findings_of(start + text, draft_request(text, hit(start + text))):
        assert finding["message"]


@pytest.mark.parametrize(
    ("answer", "failed"),
    [
        ("Hallo, Sie können unbenutzte Artikel innerhalb von dreißig Tagen zurückgeben [1]. Viele Grüße", []),
        ("Sie können Gutscheine innerhalb von 30 Tagen zurückgeben [1].", ["support"]),
        ("Sie können Artikel zurückgeben [1]. Ein Kurier holt das Paket zu Hause ab.", ["support"]),
    ],
)
def test_a_german_draft_is_held_against_a_german_article(answer, failed):
    article = hit("Unbenutzte Artikel können Sie 30 Tage lang zurückgeben. Wir nehmen keine Gutscheine zurück.")
    findings = findings_of(answer, draft_request("Kann ich das zurückgeben?", article, language="de"))
    assert [finding["check"] for finding in findings] == failed


def test_a_list_of_sources_is_not_sent():
    assert without_citations(tidy(f"{GOOD}\n\nSources:\n[1] Returns")) == without_citations(GOOD)


def test_a_draft_that_is_only_the_mark_of_a_list_is_cut_off():
    assert "cut_off" in [finding["check"] for finding in findings_of("1、", QUESTION)]
