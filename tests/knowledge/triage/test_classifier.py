import random
from dataclasses import replace

import numpy as np
import pytest

from bench.triage import CHINESE_SET, DATA
from bench.triage_wrappers import DEVELOPMENT
from ticket_agent.base.bundle import bundled
from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.triage import fitting
from ticket_agent.knowledge.triage.classifier import Classifier, Prediction
from ticket_agent.knowledge.triage.evaluation import accuracy, predict, read_rows, train_on
from ticket_agent.knowledge.triage.examples import LabelledRow, read_labelled
from ticket_agent.knowledge.triage.fitting import TrainingExample, fit, round_robin, solve
from ticket_agent.knowledge.triage.similarity import ReferencePoints, readable_languages

PASSWORD, SHIPPING = "I can't remember my password.", "Do you ship to Canada?"


@pytest.fixture(scope="module")
def rows():
    return read_labelled(bundled("kb_data") / "examples.csv")


@pytest.fixture(scope="module")
def shop(encoder, rows):
    return train_on(encoder, rows)


@pytest.fixture
def ask(encoder, shop):
    return lambda text, classifier=shop, **more: classifier.classify(
        read_questions(encoder, [RawQuestion(text, **more)])
    )[0]


@pytest.mark.parametrize(
    ("text", "category"),
    [(PASSWORD, "account"), (SHIPPING, "shipping"), ("我想不起来登录密码了，要怎么重置？", "account")],
)
def test_a_clear_ticket_gets_its_category_with_confidence(ask, text, category):
    prediction = ask(text)
    assert prediction.category == prediction.alternatives[0] == category
    assert prediction.confidence > 0.9


@pytest.mark.parametrize(
    "text", ["Who composed the Goldberg Variations?", "鑫淼犇骉", "量子力学的基本原理", "Где мой кот?", "👍", ""]
)
def test_a_ticket_that_is_out_of_scope_or_unreadable_gets_little(ask, text):
    assert ask(text).confidence < 0.4


@pytest.mark.parametrize(
    "text",
    [
        f"{PASSWORD} {SHIPPING}",
        "How do I reset my password and do you ship to Canada?",
        f"{SHIPPING} Also, can I film a documentary in your warehouse?",
        "密码忘记了怎么办？另外寄到加拿大运费多少？",
    ],
)
def test_a_ticket_that_asks_two_things_gets_too_little_to_be_sent(ask, text):
    assert ask(text).confidence < 0.7


def test_padding_changes_no_category_and_little_confidence(ask):
    chance = random.Random(0)
    predictions = [ask(DEVELOPMENT.wrap(PASSWORD, chance)) for _ in range(12)]
    assert {prediction.category for prediction in predictions} == {"account"}
    assert np.median([prediction.confidence for prediction in predictions]) > 0.9


def test_a_follow_up_keeps_the_category(ask):
    assert ask("and for nurses?", earlier="Do students get a discount?").category == "discounts"
    assert ask("How long does that take?", earlier="How do I delete my account?").category == "account"


def test_without_categories_there_is_no_guess(encoder, ask):
    assert ask(PASSWORD, Classifier(fit(encoder, {}, []))) == Prediction(None, 0.0, [])


def test_names_alone_are_enough_to_start(encoder, ask):
    classifier = Classifier(fit(encoder, {"PasswordReset": "", "late_delivery": "", "invoices": ""}, []))
    assert ask(PASSWORD, classifier).category == "PasswordReset"
    assert ask("My parcel is overdue", classifier).category == "late_delivery"


def test_a_description_teaches_what_a_name_does_not(encoder, ask):
    classifier = Classifier(fit(encoder, {"team a": "Invoices, tax", "team b": "Signing in, passwords"}, []))
    assert [ask(text, classifier).category for text in (PASSWORD, "I need a VAT receipt")] == ["team b", "team a"]


def test_a_single_category_does_not_claim_everything(encoder, rows, ask):
    classifier = train_on(encoder, [row for row in rows if row.category == "account"])
    assert ask(SHIPPING, classifier).confidence < 0.4
    assert ask(PASSWORD, classifier).confidence > 0.9


def test_an_out_of_scope_example_lowers_confidence_near_it(encoder, rows, ask):
    text = "Do you ship pallets to trade customers in Canada?"
    taught = train_on(encoder, [*rows, LabelledRow("", text, "", "")])
    assert ask(text, taught).confidence < 0.5 < ask(text).confidence


def test_chinese_is_learnt_although_the_encoder_cannot_read_it(encoder):
    rows = [row for row in read_labelled(CHINESE_SET) if row.category]
    assert readable_languages(encoder) == {"en"}
    assert accuracy(predict(encoder, train_on(encoder, rows[::2]), rows[1::2])) > 0.65


def test_past_the_limit_the_examples_that_surprise_the_model_are_kept(encoder, monkeypatch, ask):
    monkeypatch.setattr(fitting, "_background", lambda _: [])
    monkeypatch.setattr(fitting, "MAX_SUPPORT", 12)
    usual = [LabelledRow("", f"Where is parcel {letter}?", "", "a") for letter in "abcdefghijklmnopqrst"]
    rows = [*usual, LabelledRow("", PASSWORD, "", "a")]
    examples = [TrainingExample(question, "a") for question in read_rows(encoder, rows)]
    model = fit(encoder, {"a": "", "passwords": ""}, examples)
    assert len(model.labels) == 12
    assert ask(PASSWORD, Classifier(model)).category == "a"


@pytest.fixture(scope="module")
def model(encoder, rows):
    examples = [
        TrainingExample(one, row.category or None) for one, row in zip(read_rows(encoder, rows), rows, strict=True)
    ]
    return fit(encoder, {row.category: "" for row in rows if row.category}, examples)


def test_the_network_learns_the_examples_in_both_languages(model):
    right = model.network.logits(model.support).argmax(axis=1) == model.labels
    taught = model.labels < len(model.categories)
    assert right[taught & model.support.foreign].mean() > 0.95
    assert right[taught & ~model.support.foreign].mean() > 0.95


def test_confidence_falls_when_the_two_learners_disagree(model, ask):
    contrary = replace(model.network, outer=np.roll(model.network.outer, 1, axis=1))
    agreed, disputed = (ask(SHIPPING, Classifier(one)) for one in (model, replace(model, network=contrary)))
    assert agreed.category == disputed.category == "shipping"
    assert disputed.confidence < agreed.confidence - 0.05


def test_the_same_examples_give_the_same_confidence(encoder, rows, ask):
    assert ask(SHIPPING, train_on(encoder, rows)) == ask(SHIPPING)


def test_a_large_category_does_not_crowd_out_a_small_one(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_EXAMPLES", 3)
    assert round_robin(["small", "large", "large", "large"]) == [3, 0, 2]


def test_the_solver_agrees_with_a_direct_solution(encoder):
    model = fit(encoder, {"a": ""}, [])
    points, count = model.support, len(model.labels)
    assert len(points.blocks()) > 1
    noise, targets = np.full(count, 0.05, "f4"), np.random.default_rng(0).random((count, 2), "f4")
    direct = np.linalg.solve(ReferencePoints(points).compare(points).kernel + np.diag(noise), targets)
    assert np.allclose(solve(points, noise, targets), direct, atol=0.01)


@pytest.mark.skipif(not DATA.is_dir(), reason="the public sets are not beside this checkout")
def test_ten_examples_a_category_are_enough_for_bank_questions(encoder):
    taught = read_labelled(DATA / "banking77/train-10.csv")
    seen = {row.text for row in taught}
    asked = [row for row in read_labelled(DATA / "banking77/train.csv") if row.text not in seen][::15]
    outcomes = predict(encoder, train_on(encoder, taught), asked)
    sure = [outcome.right for outcome in outcomes if outcome.prediction.confidence >= 0.9]
    assert accuracy(outcomes) > 0.82
    assert len(sure) > len(outcomes) / 3
    assert np.mean(sure) > 0.95
