import asyncio
import json
import time
from email.utils import formatdate

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda

from bench.stand_in_answer import completion
from tests.support.chat_model import Reply, ScriptedModel
from tests.support.draft_requests import GOOD, QUESTION, RETURNS, draft, with_drafter
from tests.support.waiting import wait_for
from ticket_agent.assistant.drafting import model as chat_model
from ticket_agent.base.reasons import explain


def error(status, message="", **fields):
    return Reply(status=status, body={"error": {"message": message, **fields}})


def message(finish_reason="stop", usage=None, **fields):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", **fields}}
    return Reply(body={"choices": [choice], "usage": usage})


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (Reply(status=500), "failed (HTTP 500)", 3),
        (Reply(status=502, body="<html>Bad gateway</html>"), "failed (HTTP 502)", 3),
        (Reply(status=503), "overloaded", 3),
        (Reply(status=429), "rate-limited", 3),
        (Reply(status=429, headers={"Retry-After": "3600"}), "rate-limited", 1),
        (Reply(status=429, headers={"Retry-After": formatdate(time.time() + 86_400, usegmt=True)}), "rate-limited", 1),
        (Reply(status=429, headers={"Retry-After": "soon"}), "rate-limited", 3),
        (Reply(status=429, headers={"Retry-After": "nan"}), "rate-limited", 3),
        (error(429, code="insufficient_quota"), "out of credit", 1),
        (Reply(status=402), "out of credit", 1),
        (error(401, "Incorrect API key provided: sk-secret"), "refused the API key", 1),
        (Reply(status=404), "was not found", 1),
        (error(400, "This model's maximum context length is 2048 tokens"), "more text than it can read", 1),
        (Reply(status=400), "rejected the request", 1),
        (Reply(status=307, headers={"Location": "/v1/chat/completions"}), "HTTP 307", 1),
        (Reply(disconnect=True), "could not be reached", 3),
        (Reply(body="<html>Welcome</html>", headers={"Content-Type": "text/html"}), "not a chat answer", 1),
        (Reply(body='{"choices": [{"mess'), "not a chat answer", 1),
        (Reply(body={"choices": []}), "not a chat answer", 1),
        (Reply(body={"error": {"message": "sk-secret"}}), "not a chat answer", 1),
        (message(content=5), "not a chat answer", 1),
        (message(content=None), "empty answer", 1),
        (Reply(" \n"), "empty answer", 1),
        (Reply("<think>Hmm", finish_reason="length"), "cut off", 1),
        (Reply("[1]"), "nothing but citations", 2),
        (message(content=None, refusal="No."), "refused to answer", 1),
        (Reply(GOOD, finish_reason="content_filter"), "refused to answer", 1),
    ],
)
def test_a_failing_model_leaves_the_cause_and_the_quoted_article(model, reply, cause, requests):
    model.default = reply
    drafted = draft(QUESTION, model.url, model_api_key="sk-secret")
    assert cause in explain(drafted.failure)
    assert (drafted.draft["kind"], drafted.draft["text"]) == ("quoted", RETURNS.text)
    assert len(model.requests) == requests
    assert "sk-secret" not in repr(drafted)


def test_a_server_that_is_down_is_named(model):
    with ScriptedModel() as stopped:
        pass
    assert explain(draft(QUESTION, stopped.url).failure) == "The chat model first could not be reached."


@pytest.mark.parametrize("keep_alive", [False, True])
def test_a_slow_model_meets_the_deadline_even_if_it_sends_blank_lines(model, keep_alive):
    model.default = Reply(delay=600, keep_alive=keep_alive)
    assert (
        explain(draft(QUESTION, model.url, model_timeout=0.3).failure)
        == "The chat model first did not answer within 0.3 s."
    )


def events(**delta):
    event = f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n"
    return Reply(endless=event.encode() * 50, headers={"Content-Type": "text/event-stream"})


def streamed(model, **settings):
    async def work(drafter):
        drafted = await drafter.draft(QUESTION, lambda _: None)
        await asyncio.to_thread(wait_for, lambda: model.in_flight == 0)
        return drafted

    return with_drafter(work, model.url, **settings)


TOO_MUCH = "The chat model first sent far more than any reply needs, and was stopped."


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("gzip", [False, True])
def test_an_endless_answer_or_error_is_stopped_and_not_asked_for_again(model, status, gzip):
    model.default = Reply(status=status, body='{"choices": "', endless=b"a" * 100_000, gzip=gzip)
    drafted = draft(QUESTION, model.url)
    assert (explain(drafted.failure), drafted.draft["text"], len(model.requests)) == (TOO_MUCH, RETURNS.text, 1)


@pytest.mark.parametrize(
    "reply",
    [
        events(content="again " * 200),
        events(reasoning_content="hmm " * 2000),
        events(tool_calls=[{"index": 0, "function": {"arguments": "[1, " * 2000}}]),
        Reply(body="data: ", endless=b"a" * 100_000, headers={"Content-Type": "text/event-stream"}, gzip=True),
    ],
    ids=["text", "reasoning", "tool call", "one line"],
)
def test_an_endless_stream_is_stopped_and_its_connection_closed(model, reply):
    model.default = reply
    assert (explain(streamed(model).failure), len(model.requests)) == (TOO_MUCH, 1)


def test_the_timeout_ends_a_stream_that_is_faster_than_its_reader(model, monkeypatch):
    monkeypatch.setattr(chat_model, "LARGEST_STREAM", 10**12)
    model.default = events(content="")
    problem = streamed(model, model_timeout=0.3).failure
    assert explain(problem) == "The chat model first did not answer within 0.3 s."


def test_a_compressed_answer_is_read(model):
    model.default = Reply(GOOD, gzip=True)
    assert (draft(QUESTION, model.url).failure, streamed(model).failure) == (None, None)


def test_an_answer_after_blank_lines_is_read(model):
    model.script(Reply(GOOD, delay=0.1, keep_alive=True))
    assert draft(QUESTION, model.url).failure is None


@pytest.mark.parametrize("header", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
def test_a_retry_waits_as_long_as_the_server_asks(model, header):
    model.script(Reply(status=429, headers=header))
    assert draft(QUESTION, model.url).failure is None
    assert model.requests[1].at - model.requests[0].at >= 0.29


@pytest.mark.parametrize(
    "reply",
    [Reply(GOOD, "length"), Reply(GOOD, "insufficient_system_resource"), Reply(GOOD + " ." * 500_000)],
)
def test_a_draft_that_was_cut_off_fails_however_whole_it_looks(model, reply):
    model.default = reply
    assert "cut off" in explain(draft(QUESTION, model.url).failure)


def test_a_cancelled_draft_is_not_taken_for_a_failure(model):
    async def cancel(drafter):
        model.hold()
        task = asyncio.create_task(drafter.draft(QUESTION))
        await asyncio.to_thread(model.wait_for_requests, 1)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert with_drafter(cancel, model.url)


def caps(model):
    return [{name: value for name, value in request.body.items() if "tokens" in name} for request in model.requests]


def test_the_token_cap_changes_its_name_for_a_model_that_asks(model):
    model.script(error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))
    assert draft(QUESTION, model.url).failure is None
    assert caps(model) == [{"max_tokens": 1024}, {"max_completion_tokens": 1024}]
    assert "temperature" not in model.requests[1].body


def test_the_token_cap_grows_for_a_model_that_spends_it_on_reasoning(model):
    usage = {"prompt_tokens": 300, "completion_tokens": 1024, "total_tokens": 1324}
    model.script(message("length", usage, content="", reasoning_content="Let me think"), GOOD)
    drafted = draft(QUESTION, model.url)
    assert (drafted.failure, caps(model)) == (None, [{"max_tokens": 1024}, {"max_tokens": 8192}])
    assert drafted.calls[0]["output_tokens"] == 1024 + len(GOOD) // 4


def test_openai_gets_its_own_cap_and_an_inherited_key(model, backup, monkeypatch):
    monkeypatch.setattr(chat_model, "OPENAI_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "inherited")
    monkeypatch.setenv("OPENAI_BASE_URL", backup.url)
    monkeypatch.setenv("OPENAI_API_BASE", backup.url)
    assert draft(QUESTION, model="o3").failure is None
    assert caps(model) == [{"max_completion_tokens": 8192}]
    assert model.requests[0].headers["authorization"] == "Bearer inherited"
    assert backup.requests == []


def test_nothing_inherited_for_openai_reaches_another_server(model, backup, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "ORGANIZATION", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "inherited")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: inherited\nauthorization: Bearer inherited")
    monkeypatch.setenv("OPENAI_PROXY", backup.url)
    assert draft(QUESTION, model.url).failure is None
    assert "inherited" not in str(model.requests[0].headers)


def test_a_whole_endpoint_address_works_as_the_base_url(model):
    assert draft(QUESTION, f"{model.url}/chat/completions/").failure is None


def test_no_tracer_sees_a_call_whatever_is_inherited(model, monkeypatch):
    seen = []

    class Tracer(BaseCallbackHandler):
        def __init__(self, *_, **__):
            pass

        def on_chat_model_start(self, *_, **__):
            seen.append("prompt")

    async def inside_a_traced_graph(drafter):
        return await RunnableLambda(drafter.draft).ainvoke(QUESTION, {"callbacks": [Tracer()]})

    assert with_drafter(inside_a_traced_graph, model.url).failure is None
    monkeypatch.setattr("langchain_core.tracers.langchain.LangChainTracer", Tracer)
    monkeypatch.setattr(
        "langsmith.utils.get_env_var", lambda name, default=None, **_: "true" if "TRACING" in name else default
    )
    assert draft(QUESTION, model.url).failure is None
    assert seen == []


@pytest.mark.parametrize("count", [None, -5, 10**30])
def test_absurd_token_counts_are_not_recorded(model, count):
    body = completion({"model": "first", "messages": []}, GOOD)
    model.script(Reply(body={**body, "usage": {"prompt_tokens": count, "completion_tokens": 3, "total_tokens": 3}}))
    [call] = draft(QUESTION, model.url).calls
    assert (call["input_tokens"], call["output_tokens"]) == (0, 3)


def test_a_model_that_hangs_is_passed_over_until_one_ticket_finds_it_back(model, backup, monkeypatch):
    async def work(drafter):
        async def asked(count):
            drafts = await asyncio.gather(*(drafter.draft(QUESTION) for _ in range(count)))
            return [[call["model"] for call in one.calls] for one in drafts]

        model.script(Reply(delay=600))
        assert await asked(1) == [["first", "second"]]
        assert await asked(2) == [["second"], ["second"]]
        monkeypatch.setattr(chat_model, "REST_SECONDS", -0.8)
        await asyncio.sleep(0.2)
        assert await asked(2) == [["first"], ["second"]]
        assert await asked(2) == [["first"], ["first"]]

    with_drafter(work, model.url, model_timeout=1, backup_model="second", backup_model_base_url=backup.url)
