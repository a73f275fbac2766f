import pytest

from ticket_agent.base.text.sentences import sentences_of, sentences_of_subject, without_identifiers

ASK = "Where is my parcel?"


@pytest.mark.parametrize(
    "text",
    [
        f"Hi team, {ASK}",
        f"Dear Sir or Madam,\r\n\r\n{ASK}\r\n\r\nKind regards,\r\nAna Ruiz\r\nSales, Acme Ltd\r\n+44 117 496 0000",
        f"{ASK} Thanks, Tom",
        f"{ASK}\nOrder number: 1234567\nana@example.com",
        f"{ASK}\n\nOn Mon, 4 Mar 2024, Support <help@example.com> wrote:\n> Your refund was issued.",
        f"On Mon, 4 Mar 2024, Support wrote:\n> Your refund was issued.\n\n{ASK}",
        f"{ASK}\n\nFrom: Support\nSent: Monday\n\nYour refund was issued.",
        f"{ASK}\n{ASK}",
    ],
)
def test_padding_that_its_form_gives_away_is_dropped(text):
    assert sentences_of(text) == [ASK]


def test_chinese_padding_is_dropped_clause_by_clause():
    text = "您好，我是你们的老客户，快递到哪里了，麻烦尽快回复，谢谢！\n祝好\n王芳"
    assert sentences_of(text) == ["快递到哪里了"]


def test_a_message_after_a_signature_is_kept():
    assert sentences_of(f"{ASK}\nThanks,\nAna\n\nThe address was wrong too.") == [ASK, "The address was wrong too."]


@pytest.mark.parametrize(
    "text", ["High fees on transfers", "Best price for a pan?", "Phone number?", "Thanks to you I lost $50"]
)
def test_words_that_only_look_like_padding_stay(text):
    assert sentences_of(text) == [text]


def test_a_greeting_does_not_swallow_the_question():
    assert sentences_of("hi my card broke, what now") == ["my card broke, what now"]


def test_lines_that_a_mail_program_wrapped_are_joined():
    lines = ["I ordered a kettle from you at the start of last week and it has", "not arrived."]
    assert sentences_of("\n".join(lines)) == [" ".join(lines)]


def test_a_subject_loses_its_reply_marks():
    assert sentences_of_subject("RE: Fwd: [Ticket 12] Late order") == ["Late order"]


def test_identifiers_go_and_amounts_stay():
    assert without_identifiers("Order WH-31042 cost $12500, see https://example.com/a") == "Order cost $12500, see"
