import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support.chat_model import Reply
from tests.support.draft_requests import (
    GOOD,
    QUESTION,
    RETURNS,
    WRONG,
    draft,
    draft_request,
    hit,
    shop_articles,
    with_drafter,
)
from ticket_agent.base.reasons import explain

CATEGORIES = {"returns": "Sending an item back", "damaged items": "Broken on arrival"}


def steps(drafted):
    return [(call["model"], call["purpose"]) for call in drafted.calls]


def checks(drafted):
    return [finding["check"] for finding in drafted.draft["findings"]]


def test_without_a_model_the_article_is_quoted():
    drafted = draft(QUESTION)
    assert (drafted.failure, drafted.calls) == (None, [])
    assert drafted.draft == {
        "text": RETURNS.text,
        "kind": "quoted",
        "cited_text": f"{RETURNS.text} [1]",
        "sources": [{"article": "returns", "version": 1}],
        "findings": [],
    }


def test_without_a_model_its_libraries_are_not_loaded():
    script = (
        "import sys; from tests.support.draft_requests import *; draft(QUESTION);"
        "print([name for name in ('langchain_openai', 'openai') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_long_article_is_quoted_from_the_part_that_matched():
    parts = [f"Part {n} is about something. It has a second sentence." for n in range(3000)]
    article = hit("\n\n".join(parts), passage=parts[1500][5:], url="https://help.example/long")
    text = draft(draft_request("What about it?", article, language="en")).draft["text"]
    assert text.startswith(parts[1500])
    assert text.endswith("It has a second sentence.\n\nhttps://help.example/long")
    assert len(text) < 2600


@pytest.mark.parametrize(
    ("asked", "check"),
    [
        (draft_request("请问可以退货吗？", RETURNS), "language"),
        (draft_request("请问可以退货吗？", replace(RETURNS, language="zh")), "language"),
        (replace(QUESTION, hits=[hit("Hello {{customer.name}}, you can return it.")]), "placeholder"),
        (replace(QUESTION, hits=[hit("I have refunded your order in full.")]), "promise"),
        (replace(QUESTION, hits=[hit(" ")]), "support"),
        (
            draft_request("That did not help.", RETURNS, earlier=[("customer", "Returns?"), ("support", RETURNS.text)]),
            "repetition",
        ),
    ],
)
def test_a_quote_that_is_unfit_to_send_goes_to_review(asked, check):
    drafted = draft(asked)
    assert checks(drafted) == [check]
    assert explain(drafted.failure) == drafted.draft["findings"][0]["message"]


def test_every_demo_article_passes_quoted_and_in_the_stand_ins_words(model):
    requests = [draft_request("?", article, language=article.language) for article in shop_articles().values()]

    async def problems(drafter):
        return [drafted.failure for drafted in await asyncio.gather(*map(drafter.draft, requests)) if drafted.failure]

    assert with_drafter(problems) == with_drafter(problems, model.url) == []


def test_citations_are_kept_for_staff_and_stripped_for_the_customer(model):
    model.script("You can return an **unused** item within 30 days 【2】. A return label costs $5 [Source 2].")
    drafted = draft(replace(QUESTION, hits=[hit("We ship to Canada."), replace(RETURNS, version=7)]), model.url)
    assert drafted.failure is None
    assert drafted.draft["text"] == "You can return an unused item within 30 days. A return label costs $5."
    assert (
        drafted.draft["cited_text"] == "You can return an unused item within 30 days [1]. A return label costs $5 [1]."
    )
    assert drafted.draft["sources"] == [{"article": "returns", "version": 7}]


def test_tokens_and_time_are_recorded(model):
    model.script(Reply(GOOD, delay=0.05))
    [call] = draft(QUESTION, model.url).calls
    assert call["input_tokens"] > call["output_tokens"] == len(GOOD) // 4
    assert call["seconds"] >= 0.05
    assert call["error"] is None


def test_a_failed_draft_is_rewritten_with_its_findings(model):
    model.script(WRONG, GOOD)
    drafted = draft(QUESTION, model.url)
    assert drafted.failure is None
    assert steps(drafted) == [("first", "draft"), ("first", "rewrite")]
    assert "“90 days” is not in a cited article" in model.requests[1].body["messages"][-1]["content"]


def test_a_draft_that_fails_twice_goes_to_review_with_its_findings(model):
    model.default = WRONG
    drafted = draft(QUESTION, model.url)
    assert len(model.requests) == 2
    assert "90 days" in explain(drafted.failure)
    assert [(finding["check"], finding["words"]) for finding in drafted.draft["findings"]] == [("deadline", "90 days")]


def test_the_failed_draft_is_kept_when_its_rewrite_gets_no_answer(model):
    model.script(WRONG, Reply(status=402))
    drafted = draft(QUESTION, model.url)
    assert "90 days" in drafted.draft["text"]
    assert "90 days" in explain(drafted.failure) and "out of credit" in explain(drafted.failure)


@pytest.mark.parametrize("answer", ["NO_ANSWER", "**NO_ANSWER**", "No answer.", "Sorry. NO_ANSWER [1]"])
def test_a_model_that_finds_no_answer_leaves_no_draft(model, answer):
    model.script(answer)
    drafted = draft(QUESTION, model.url)
    assert (drafted.draft, len(drafted.calls)) == (None, 1)
    assert "no answer" in explain(drafted.failure)


def test_a_language_that_the_checks_cannot_read_goes_to_review_without_a_rewrite(model):
    model.script("未使用の商品は30日以内に返品できます[1]。")
    drafted = draft(draft_request("返品できますか？", RETURNS), model.url)
    assert (checks(drafted), len(drafted.calls)) == (["coverage"], 1)
    assert "Japanese" in explain(drafted.failure)


def test_a_message_that_the_model_could_not_read_whole_goes_to_review(model):
    drafted = draft(draft_request("Can I return the mug that I bought? " * 500, RETURNS), model.url)
    assert checks(drafted) == ["coverage"]


@pytest.mark.parametrize("answer", [f"<think>Say 90 days?</think>\n{GOOD}", f"Say 90 days?\n</think>{GOOD}"])
def test_reasoning_is_no_part_of_the_draft(model, answer):
    model.script(answer)
    drafted = draft(QUESTION, model.url)
    assert (drafted.failure, drafted.draft["cited_text"]) == (None, GOOD)


def test_whatever_the_model_writes_can_be_stored(model):
    model.default = "You can\0 return \ud83d it [1]."
    drafted = draft(QUESTION, model.url)
    assert drafted.draft["text"] == "You can return \ufffd it."
    assert "\\u0000" not in json.dumps(drafted.draft)
    assert drafted.failure


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (Reply(status=500), [("first", "draft"), ("strong", "draft")]),
        (WRONG, [("first", "draft"), ("first", "rewrite"), ("strong", "draft")]),
        (GOOD, [("first", "draft")]),
    ],
)
def test_the_backup_takes_over_when_the_first_model_is_down_or_wrong(model, backup, first, expected):
    model.default = first
    drafted = draft(QUESTION, model.url, backup_model="strong", backup_model_base_url=backup.url)
    assert (drafted.failure, steps(drafted)) == (None, expected)


def test_when_both_models_fail_both_causes_are_named(model, backup):
    model.default, backup.default = Reply(status=402), Reply(status=401)
    drafted = draft(QUESTION, model.url, backup_model="strong", backup_model_base_url=backup.url)
    assert (
        explain(drafted.failure) == "The chat model first is out of credit. The chat model strong refused the API key."
    )


def test_the_backup_gets_the_first_key_only_on_the_first_server(model, backup):
    model.script(Reply(status=404), GOOD, Reply(status=404))
    draft(QUESTION, model.url, model_api_key="first-key", backup_model="strong")
    draft(QUESTION, model.url, model_api_key="first-key", backup_model="strong", backup_model_base_url=backup.url)
    assert model.requests[1].body["model"] == "strong"
    assert model.requests[1].headers["authorization"] == "Bearer first-key"
    assert "first-key" not in str(backup.requests[0].headers)


def test_hundreds_of_calls_are_in_flight_at_once(model):
    async def crowd(drafter):
        hold = model.hold()
        drafts = asyncio.gather(*(drafter.draft(QUESTION) for _ in range(300)))
        await asyncio.to_thread(model.wait_for_requests, 300)
        hold.set()
        return await drafts

    assert {drafted.failure for drafted in with_drafter(crowd, model.url)} == {None}
    assert model.most_in_flight == 300


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("damaged items", "damaged items"),
        ("**Damaged_Items**.", "damaged items"),
        ("Category: returns\nIt is about a return.", "returns"),
        ("<think>returns?</think>damaged items", "damaged items"),
        ("NONE", None),
        ("It is not returns.", None),
        ("billing", None),
        (Reply("returns", finish_reason="content_filter"), None),
        (Reply(status=401), None),
    ],
)
def test_a_second_opinion_is_one_of_the_candidates_or_none(model, reply, chosen):
    model.script(reply)
    opinion, calls = with_drafter(lambda drafter: drafter.second_opinion("It broke", CATEGORIES), model.url)
    assert (opinion, [call["purpose"] for call in calls]) == (chosen, ["triage"])


def test_there_is_no_second_opinion_without_a_model_or_candidates(model):
    assert with_drafter(lambda drafter: drafter.second_opinion("It broke", CATEGORIES)) == (None, [])
    assert with_drafter(lambda drafter: drafter.second_opinion("It broke", {}), model.url) == (None, [])
