import pytest

from tests.support.paths import CHECKOUT
from ticket_agent.base.bundle import bundled
from ticket_agent.base.reasons import Why
from ticket_agent.knowledge.articles import Article
from ticket_agent.knowledge.importing.sources import read_articles
from ticket_agent.knowledge.search.evaluation import read_queries, score_queries
from ticket_agent.knowledge.search.snapshot import snapshot_of

VALIDATION = CHECKOUT / "bench" / "retrieval_data"
OFF_TOPIC = ["What is the capital of Peru?", "Are you hiring?", "xkcd qwfp zzrt", "今天天气怎么样", "???", "👍"]


@pytest.fixture(scope="module")
def shop(encoder):
    return snapshot_of(encoder, read_articles(bundled("kb_data") / "articles").articles)


def ids(hits):
    return [hit.article for hit in hits]


@pytest.mark.parametrize(
    ("question", "article"),
    [
        ("You took the money two times", "duplicate-charge"),
        ("Can I use PayPal?", "payment-methods"),
        ("铁锅生锈了怎么处理", "cast-iron-care-zh"),
        ("您好，最近工作比较忙，一直没有时间处理这件事。密码忘了怎么找回？谢谢", "reset-password-zh"),
    ],
)
def test_the_answering_article_comes_first(shop, ask, question, article):
    assert ids(ask(shop, question).hits)[0] == article


@pytest.mark.parametrize("size", [1, 5, 40])
def test_nothing_fits_a_question_on_another_subject(shop, ask, size):
    snapshot = type(shop)(shop.encoder, shop.entries[:size])
    assert {question: ask(snapshot, question).hits for question in OFF_TOPIC} == {
        question: [] for question in OFF_TOPIC
    }


@pytest.mark.parametrize(
    ("title", "text", "question"),
    [
        ("Resetting a password", "Choose Forgot password on the sign-in page.", "How do I reset my password?"),
        ("如何退货", "请在签收后七天内申请退货。", "我想退货"),
    ],
)
def test_one_article_is_enough_to_start(encoder, ask, title, text, question):
    found = ask(snapshot_of(encoder, [Article("one", title, text)]), question)
    assert (ids(found.hits), found.doubt) == (["one"], None)


def test_no_articles_give_no_hits(encoder, ask):
    assert ask(snapshot_of(encoder, [Article("a", "Late orders", "Wait.", status="draft")]), "Late orders").hits == []


def test_an_internal_article_is_shown_to_staff_and_never_a_hit(shop, ask):
    question = "What are the staff approval limits for refunds?"
    found = ask(shop, question)
    assert ids(found.internal)[0] == "staff-refund-limits"
    assert "staff-refund-limits" not in ids(found.hits) + ids(
        ask(shop, question, articles=["staff-refund-limits"]).hits
    )


def test_a_reviewer_can_pick_articles_that_do_not_fit(shop, ask):
    found = ask(shop, "Are you hiring?", articles=["warranty", "gone", "invoices"])
    assert (ids(found.hits), found.doubt) == (["warranty", "invoices"], None)


def test_the_category_settles_a_tie_and_is_no_filter(encoder, shop, ask):
    twins = [
        Article("hotel", "Cancelling a booking", "Cancel free of charge until noon.", category="Hotels"),
        Article("flight", "Cancelling a booking", "Cancel free of charge until midday.", section="Flights"),
    ]
    snapshot, question = snapshot_of(encoder, twins), "How do I cancel my booking?"
    assert ask(snapshot, question).doubt == Why.AMBIGUOUS_MATCH()
    assert [ask(snapshot, question, category=name).hits[0].article for name in ("hotels", "flights")] == [
        "hotel",
        "flight",
    ]
    assert ask(shop, "How do I reset my password?", category="shipping").hits[0].article == "reset-password"
    assert ask(shop, "Are you hiring?", category="shipping").hits == []


def test_an_article_in_the_customers_language_is_preferred(encoder, ask):
    text = "Choose Forgot password on the sign-in page."
    snapshot = snapshot_of(
        encoder, [Article(tag, "Resetting a password", text, language=tag) for tag in ("de", "en-gb")]
    )
    assert ask(snapshot, "How do I reset my password?").hits[0].article == "en-gb"


def test_a_weak_fit_is_doubted(shop, ask):
    found = ask(shop, "I can't log in")
    assert (ids(found.hits)[:1], found.doubt) == (["reset-password"], Why.WEAK_MATCH())


@pytest.mark.parametrize(
    ("earlier", "question", "article"),
    [
        ("How much is shipping in the US?", "and for Canada?", "shipping-to-canada"),
        ("How much does shipping to Canada cost?", "what about Germany?", "international-shipping"),
        ("How do I send an item back?", "how much does it cost?", "start-a-return"),
        ("How much is shipping?", "And how do I reset my password?", "reset-password"),
    ],
)
def test_a_follow_up_is_read_with_what_came_before(shop, ask, earlier, question, article):
    assert ask(shop, question, earlier=earlier).hits[0].article == article


@pytest.mark.parametrize("question", ["and for Japan?", "And to the US?"])
def test_the_earlier_answer_does_not_pass_for_the_follow_ups(shop, ask, question):
    assert ask(shop, question, earlier="How much does shipping to Canada cost?").doubt == Why.FOLLOW_UP_NOT_COVERED()


@pytest.mark.parametrize(
    ("filler", "answer", "question"),
    [
        ("Breakfast is served from seven until ten. ", "Dogs and cats may stay in your room.", "May my dog stay?"),
        ("早餐供应时间为每天七点至十点。", "猫狗等宠物可以入住客房。", "宠物可以入住吗"),
    ],
)
def test_the_passage_is_the_part_of_a_long_article_that_matched(encoder, ask, filler, answer, question):
    text = "\n\n".join([filler * 10] * 3 + [answer * 5] + [filler * 10] * 3)
    [hit] = ask(snapshot_of(encoder, [Article("rules", "House rules", text)]), question).hits
    assert answer in hit.passage
    assert hit.passage in hit.text
    assert len(hit.passage) < len(text) / 4


def test_thresholds_hold_for_an_encoder_whose_similarities_are_all_high(shop, ask, watched):
    squeezed = snapshot_of(watched(squeeze=0.8), [entry.article for entry in shop.entries])
    assert ask(squeezed, "Are you hiring?").hits == []
    found, usual = (ask(snapshot, "Can I use PayPal?").hits[0] for snapshot in (squeezed, shop))
    assert (found.article, found.fit) == (usual.article, pytest.approx(usual.fit, abs=0.02))


def test_the_validation_sets_score_no_worse_than_they_did(encoder, shop):
    chinese = snapshot_of(encoder, read_articles(VALIDATION / "chinese-articles.csv").articles)
    for name, snapshot, least in [("shop", shop, 0.85), ("chinese", chinese, 0.6)]:
        scored = score_queries(snapshot, read_queries(VALIDATION / f"{name}-questions.csv"))
        right = [one.right for one in scored if one.label.article]
        turned_down = [not one.matched for one in scored if not one.label.article]
        assert sum(right) / len(right) > least
        assert sum(turned_down) / len(turned_down) > 0.8
