import pytest

from ticket_agent.base.text.language import detect_language, language_name


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Wo ist meine Bestellung?", "de"),
        ("¿Dónde está mi pedido?", "es"),
        ("cuanto cuesta el envio", "es"),
        ("Mon colis est arrivé cassé, je voudrais un remboursement.", "fr"),
        ("Где мой заказ?", "ru"),
        ("退款", "zh"),
        ("發票怎麼開", "zh"),
        ("我的iPhone 15 Pro Max还没到", "zh"),
        ("注文はどこですか", "ja"),
        ("WHERE IS MY ORDER", "en"),
        ("Please send the parcel to 北京, as agreed on the phone", "en"),
    ],
)
def test_the_language_is_named(text, code):
    assert detect_language(text) == code


@pytest.mark.parametrize("text", ["How do I reset my password?", "Do I get an actual card?", "turn on the fan"])
def test_short_english_that_fools_the_model_is_english(text):
    assert detect_language(text) == "en"


@pytest.mark.parametrize("text", ["", "12345", "👍", "ana@example.com https://example.com/pedido", "nada", "\ud800"])
def test_a_text_with_too_few_words_has_no_language(text):
    assert detect_language(text) is None


def test_a_code_has_an_english_name():
    assert [language_name("zh"), language_name("xx")] == ["Chinese", "xx"]
