import asyncio
import json
from dataclasses import replace

import pytest

from tests.support.chat_model import Reply
from tests.support.draft_requests import GOOD, QUESTION, RETURNS, draft, with_drafter
from ticket_agent.base.reasons import explain

WORDS = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": GOOD}}]}
NOTICE = "Returns are delayed by 4 days."


def events(*chunks):
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Reply(body=body, headers={"Content-Type": "text/event-stream"})


def streamed(model, **settings):
    shown = []
    return with_drafter(lambda drafter: drafter.draft(QUESTION, shown.append), model.url, **settings), shown


def test_a_stream_shows_the_text_so_far_without_reasoning_and_counts_tokens(model):
    model.script(f"<think> Hmm </think> {GOOD}")
    drafted, shown = streamed(model)
    assert (drafted.failure, shown[-1]) == (None, GOOD)
    assert "You can" in shown
    assert all(GOOD.startswith(text) for text in shown)
    assert drafted.calls[0]["output_tokens"] > 0


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (events(WORDS), "cut off"),
        (events(WORDS, {"error": {"message": "sk-secret"}}), "failed while it was writing"),
        (Reply(GOOD, word_delay=600), "did not answer within"),
        (Reply(status=400), "rejected the request"),
    ],
)
def test_a_stream_that_fails_ends_in_review_with_the_cause(model, reply, cause):
    model.default = reply
    drafted, _ = streamed(model, model_timeout=1)
    assert cause in explain(drafted.failure)
    assert "sk-secret" not in repr(drafted)


def test_a_connection_that_drops_in_mid_stream_is_retried_and_named(model, monkeypatch):
    async def drop(http, response, *_):
        response.content_type = "text/event-stream"
        await response.prepare(http)
        await response.write(events(WORDS).body.encode())
        await asyncio.sleep(0.05)
        http.transport.abort()
        return response

    monkeypatch.setattr(model, "_stream", drop)
    assert explain(streamed(model, model_timeout=10)[0].failure) == "The chat model first could not be reached."
    assert len(model.requests) == 3


@pytest.mark.parametrize("status", [400, 422])
def test_a_server_that_rejects_stream_options_is_asked_without_a_stream(model, status):
    rejection = Reply(status=status, body={"error": {"message": "Unknown parameter: stream_options"}})
    model.default = lambda request: rejection if "stream_options" in request.body else GOOD
    assert streamed(model)[0].failure is None
    assert len(model.requests) == 2


@pytest.mark.parametrize("field", ["instruction", "notice"])
def test_what_staff_add_reaches_the_model_masked_and_counts_as_a_source(model, field):
    model.default = f"{NOTICE} {GOOD}"
    assert "4 days" in explain(draft(QUESTION, model.url).failure)
    assert draft(replace(QUESTION, **{field: f"{NOTICE} Card 4242424242424242."}), model.url).failure is None
    assert NOTICE in model.requests[-1].prompt
    assert "4242" not in model.requests[-1].prompt


def test_a_quoted_draft_opens_with_the_notice_and_leaves_the_instruction_out():
    drafted = draft(replace(QUESTION, notice=NOTICE, instruction="Be brief."))
    assert drafted.draft["text"] == f"{NOTICE}\n\n{RETURNS.text}"
