import pytest

from tests.support.draft_requests import draft_request, findings_of, hit

ENGLISH = hit(
    "You can return any unused item within 30 days. Refunds take up to 5 business days. "
    "Orders over $50 ship free. Other orders ship for $6."
)
CHINESE = hit("未使用的商品可以在30天内退货。")


def checks(answer, article):
    return [finding["check"] for finding in findings_of(answer, draft_request("?", article, language=""))]


@pytest.mark.parametrize(
    ("answer", "article", "check"),
    [
        ("You can return any unused item after 30 days [1].", ENGLISH, "deadline"),
        ("Refunds take at least 5 business days [1].", ENGLISH, "deadline"),
        ("Refunds take 30 days [1].", ENGLISH, "deadline"),
        ("Orders under $50 ship free [1].", ENGLISH, "amount"),
        ("未使用的商品可以在30天后退货[1]。", CHINESE, "deadline"),
    ],
)
def test_an_articles_figure_fails_when_it_is_turned_round_or_moved(answer, article, check):
    assert check in checks(answer, article)


@pytest.mark.parametrize("answer", ["Orders of more than $50 ship free [1].", "Orders under $50 ship for $6 [1]."])
def test_a_limit_may_be_reworded_or_seen_from_its_other_side(answer):
    assert checks(answer, ENGLISH) == []
