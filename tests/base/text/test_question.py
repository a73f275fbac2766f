import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ticket_agent.base.text.question import MAX_CHARACTERS, MAX_SENTENCES, RawQuestion, read_questions

EARLIER = "Hello, how much is shipping to Germany? Thanks"


def read(encoder, *parts, **named):
    return read_questions(encoder, [RawQuestion(*parts, **named)])[0]


def test_the_question_is_found_in_a_long_letter(encoder):
    letter = (
        "Good evening,\n\nI hope you're all well. I've shopped with you for ages and love it.\n\n"
        "Can I change the delivery address of my order?\n\nI'd be thankful for a speedy reply.\n\n"
        "Best wishes,\nMargaret Hale\n\nThis message is confidential and meant only for its addressee."
    )
    question = read(encoder, letter, subject="Help")
    assert (question.text, question.language) == ("Can I change the delivery address of my order?", "en")
    assert question.vector @ encoder.encode([question.text])[0] > 0.999


def test_a_subject_that_holds_the_question_is_used(encoder):
    assert read(encoder, "Any help is appreciated, thanks", subject="Charged twice").text == "Charged twice"


def test_a_question_after_a_pasted_log_is_found_at_bounded_cost(encoder):
    embedded = []

    class Counting:
        def encode(self, texts):
            embedded.extend(texts)
            return encoder.encode(texts)

    counting = Counting()
    read(counting, "Warm up. With two sentences.")
    embedded.clear()
    log = "".join(f"Step {step} finished without a result.\n" for step in range(50_000))
    question = read(counting, f"{log}How do I cancel my subscription?")
    assert "How do I cancel my subscription?" in question.text
    assert len(embedded) <= MAX_SENTENCES + 1


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("and for Canada?", "canada"),
        ("Thanks! What about Canada?", "canada"),
        ("那加拿大呢？", "加拿大"),
        ("How long does that take?", ""),
    ],
)
def test_a_follow_up_gets_its_context(encoder, text, swapped):
    question = read(encoder, text, earlier=EARLIER)
    assert question.text.startswith("how much is shipping to Germany?")
    assert question.follow_up == swapped


@pytest.mark.parametrize(
    "text",
    [
        "And how do I reset a password?",
        "Is it possible to pay by invoice?",
        "How long does it take to get a refund?",
        "What about my refund?",
        "怎么修改密码？",
        "Thanks!",
        "That did not work",
    ],
)
def test_a_change_of_subject_gets_none(encoder, text):
    assert "Germany" not in read(encoder, text, earlier=EARLIER).text


def test_a_ticket_reads_the_same_alone_and_in_a_batch(encoder):
    asked = [RawQuestion("I hope you are well. My card was declined."), RawQuestion("退款"), RawQuestion("")]
    for together, one in zip(read_questions(encoder, asked), asked, strict=True):
        [alone] = read_questions(encoder, [one])
        assert together.text == alone.text
        assert np.array_equal(together.vector, alone.vector)


PIECES = st.lists(st.sampled_from(["Hi", "thanks", "\n", "> ", ". ", "，", "and ", "it?", "#1", "x" * 500, "退", " "]))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(text=PIECES, subject=PIECES, earlier=PIECES)
def test_any_ticket_gives_a_short_question_and_a_unit_vector(encoder, text, subject, earlier):
    question = read(encoder, "".join(text), "".join(subject), "".join(earlier))
    assert len(question.text) <= MAX_CHARACTERS
    assert np.linalg.norm(question.vector) == pytest.approx(1, abs=1e-3)
