import pytest

from ticket_agent.knowledge.triage.signals import asks_for_person, priority_of


@pytest.mark.parametrize(
    "text",
    [
        "Can I talk to a real person?",
        "AGENT!!!",
        "human please",
        "Where is my order?\nrepresentative",
        "Put me through to your manager",
        "I’d like to speak with someone about this",
        "I don’t want an automated answer",
        "Could someone give me a call?",
        "Please call me back",
        "Are you a bot? I want a human.",
        "I'd rather a member of staff dealt with this",
        "Is there anyone I can speak to?",
        "转人工",
        "我要找真人客服",
        "請幫我轉接客服",
        "Ich möchte mit einem Mitarbeiter sprechen",
        "Je veux parler à quelqu’un",
        "Quiero hablar con una persona",
        "Vorrei parlare con un operatore",
        "Quero falar com um atendente",
        "Ik wil een medewerker spreken",
        "Chcę rozmawiać z człowiekiem",
        "Соедините с оператором",
    ],
)
def test_a_request_for_a_person_is_recognised(text):
    assert asks_for_person(text)


@pytest.mark.parametrize(
    "text",
    [
        "Are you a real person?",
        "am i talking to a human or a bot",
        "The delivery agent left it in the rain",
        "Can someone else use my card?",
        "What is the price per person?",
        "Is this wig made of human hair?",
        "I do not need an agent",
        "客服你好，人工费是多少？",
        "Mit welcher Karte kann ich zahlen?",
    ],
)
def test_similar_wording_is_not_taken_for_a_request(text):
    assert not asks_for_person(text)


@pytest.mark.parametrize("unit", ["\n", "? ", "talk to ", "are you a ", "not "])
def test_a_request_is_recognised_at_the_end_of_a_huge_text(unit):
    assert asks_for_person(unit * 50_000 + ". Get me a manager")


@pytest.mark.parametrize(
    ("text", "of_category", "expected"),
    [
        ("Where is it?", "low", "low"),
        ("URGENT: wrong address", "normal", "high"),
        ("This is not urgent", "normal", "normal"),
        ("My account was hacked", "low", "urgent"),
        ("Mon compte a été piraté", "low", "urgent"),
        ("On a piraté ma carte", "low", "urgent"),
        ("Is the pirate costume in stock?", "low", "low"),
        ("我的卡被盗刷了", "normal", "urgent"),
        ("不着急，有空再回", "normal", "normal"),
        ("Please answer asap", "urgent", "urgent"),
    ],
)
def test_wording_raises_the_priority_and_never_lowers_it(text, of_category, expected):
    assert priority_of(text, of_category) == expected
