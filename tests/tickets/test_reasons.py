from tests.support.shop import REFUND
from ticket_agent.base.reasons import Why, combine_reasons, explain


def test_several_reasons_read_as_sentences_and_each_can_be_found():
    reason = combine_reasons(
        [Why.ALWAYS_REVIEWED(category="refund {0}"), None, combine_reasons([Why.WEAK_MATCH(), Why.RESTORED()])]
    )
    assert explain(reason) == (
        "Every refund {0} reply is reviewed. The best article is only a weak match. "
        "Restored from a backup: this may have been answered since"
    )
    assert (Why.RESTORED.is_in(reason), Why.FORGED.is_in(reason), Why.FORGED.is_in(None)) == (True, False, False)


def test_a_ticket_stores_the_code_and_shows_todays_sentence(desk, monkeypatch):
    ticket = desk.ask(REFUND)
    assert desk.value("SELECT review_reason FROM tickets") == {
        "code": "always_reviewed",
        "data": {"category": "refunds"},
    }
    monkeypatch.setattr(Why.ALWAYS_REVIEWED, "_value_", "We look at each reply about {category}")
    shown = desk.ticket(ticket)
    assert shown["review_reason"] == desk.checkpoints(ticket)[-1]["values"]["review_reason"]
    assert (shown["review_reason"], shown["review_codes"]) == (
        "We look at each reply about refunds",
        ["always_reviewed"],
    )
