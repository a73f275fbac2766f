"""These tests run only when REAL_MODEL_URL names a server. With `-s`, they print each draft."""

import csv
import os
import random

import pytest

from tests.support.draft_requests import QUESTION, SHOP, draft, shop_requests, with_drafter
from ticket_agent.base.reasons import explain

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3600)]


@pytest.fixture
def server():
    return {
        "url": os.environ["REAL_MODEL_URL"],
        "model": os.environ.get("REAL_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        "model_api_key": os.environ.get("REAL_MODEL_API_KEY"),
        "model_timeout": 300,
    }


def test_a_real_model_drafts_and_no_failed_draft_may_go_out(server, encoder):
    with (SHOP / "examples.csv").open(encoding="utf-8", newline="") as file:
        questions = [row["text"] for row in csv.DictReader(file)]
    random.Random(0).shuffle(questions)
    written = 0
    for asked in shop_requests(questions[: int(os.environ.get("REAL_MODEL_DRAFTS", 5))], encoder):
        drafted = draft(asked, **server)
        print(f"\n> {asked.conversation[-1][1]}\n{drafted.draft and drafted.draft['cited_text']}\n= {drafted.failure}")
        assert drafted.calls[0]["input_tokens"] > 100 and drafted.calls[0]["output_tokens"] > 0
        if drafted.failure is None:
            assert drafted.draft["sources"] and not drafted.draft["findings"]
        written += bool(drafted.draft and drafted.draft["kind"] == "written")
    assert written


def test_a_real_server_keeps_to_the_token_cap(server, monkeypatch):
    monkeypatch.setattr("ticket_agent.assistant.drafting.model.ANSWER_TOKENS", 2)
    monkeypatch.setattr("ticket_agent.assistant.drafting.model.REASONING_TOKENS", 2)
    drafted = draft(QUESTION, **server)
    assert drafted.calls[0]["output_tokens"] == 2
    assert "cut off" in explain(drafted.failure)


def test_a_real_model_gives_a_second_opinion(server):
    categories = {"returns": "Sending an item back", "shipping": "Delivery times and costs"}
    opinion, [call] = with_drafter(lambda drafter: drafter.second_opinion("Can I send it back?", categories), **server)
    assert opinion in (*categories, None)
    assert call["error"] is None and call["output_tokens"] > 0
