"""Calls one chat model on an OpenAI-compatible server. It is imported only when a model is configured."""

import asyncio
import os
import random
import re
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlsplit

import httpx2
import openai
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_openai import ChatOpenAI
from langsmith import tracing_context
from pydantic import SecretStr

from ticket_agent.assistant.drafting.failures import describe_failure
from ticket_agent.assistant.drafting.prompt import Messages
from ticket_agent.assistant.drafting.request import OnText, ToolRequest
from ticket_agent.base.openai_client import ResponseTooLarge, limit_body, without_inherited_headers
from ticket_agent.base.text.cleaning import storable
from ticket_agent.storage.types import ModelCall, Purpose

OPENAI_URL = "https://api.openai.com/v1"
RETRIES = 2
FIRST_BACKOFF = 0.5
# Servers default to about 1, at which small models stray from their sources.
TEMPERATURE = 0.2
# vLLM rejects a token cap that does not fit in its context beside the prompt, so the default cap is small.
ANSWER_TOKENS = 1024
# A reasoning model needs a larger cap, because its reasoning counts against it.
REASONING_TOKENS = 8192
# No real reply has this many characters. The limit bounds the checks' work when a server ignores the token cap.
LONGEST_ANSWER = 6000
MOST_TOOL_REQUESTS = 20
# These are bytes. A stream gets more because it wraps each token in a few hundred bytes.
LARGEST_RESPONSE, LARGEST_STREAM = 1024 * 1024, 4 * 1024 * 1024
# This counts characters, including the model's reasoning.
LONGEST_STREAMED_TEXT = 100_000
# After a timeout, the backup model is asked first for the length of another timeout plus this.
REST_SECONDS = 60

# Some chat templates open the tag themselves, so that only its end is in the answer.
_REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.IGNORECASE)
_REASONING_START = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    # The text is empty if the model requests tools, or if the call failed. `call["error"]` has a failure's cause.
    text: str
    cut_off: bool
    call: ModelCall
    requests: Sequence[ToolRequest] = ()


class ChatModel:
    def __init__(self, name: str, base_url: str | None, api_key: SecretStr | None, timeout: float) -> None:
        self.name = name
        self._timeout = timeout
        self._timed_out_at: float | None = None
        self._streams = True
        base_url = (base_url or OPENAI_URL).rstrip("/").removesuffix("/chat/completions")
        is_openai = base_url == OPENAI_URL
        self._speaks_openai = is_openai
        self._cap = (
            REASONING_TOKENS if is_openai or urlsplit(base_url).hostname == "api.deepseek.com" else ANSWER_TOKENS
        )
        inherited_key = os.environ.get("OPENAI_API_KEY") if is_openai else None
        # Without a key, the client would take OPENAI_API_KEY from the environment and send it to any server.
        key = (api_key.get_secret_value().strip() if api_key else inherited_key) or "none"
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=key,
            max_retries=0,
            timeout=None,
            default_headers={} if is_openai else without_inherited_headers(key),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False, event_hooks={"response": [_limit_response]}
            ),
        )
        completions = self._client.chat.completions
        self._chat = ChatOpenAI(
            model=name,
            base_url=base_url,
            api_key=SecretStr(key),
            openai_proxy=None,
            root_async_client=self._client,
            async_client=completions,
            # This is never called, but without it ChatOpenAI builds a synchronous client from the environment.
            client=completions,
            use_responses_api=False,
            cache=False,
            # Our own timeout covers the whole call, so a second one for each chunk is not needed.
            stream_chunk_timeout=None,
        )

    def may_go_first(self) -> bool:
        """Returns False for a while after a timeout. Then one caller gets True, to test whether the model is back."""
        if self._timed_out_at is None:
            return True
        if time.monotonic() < self._timed_out_at + self._timeout + REST_SECONDS:
            return False
        self._timed_out_at = time.monotonic()
        return True

    async def ask(
        self, messages: Messages, purpose: Purpose, on_text: OnText | None = None, tools: Sequence[dict[str, Any]] = ()
    ) -> Answer:
        """Takes no longer than the timeout, retries included. A server's failure is returned, never raised."""
        call = ModelCall(purpose=purpose, model=self.name, input_tokens=0, output_tokens=0, seconds=0, error=None)
        started = time.monotonic()
        try:
            # The client's own timeout restarts with every byte, and a busy DeepSeek keeps sending blank lines.
            async with asyncio.timeout(self._timeout):
                answer = await self._ask_with_retries(messages, call, started + self._timeout, on_text, tools)
            self._timed_out_at = None
        except TimeoutError:
            self._timed_out_at = time.monotonic()
            answer = Answer("", False, call)
            call["error"] = f"did not answer within {self._timeout:g} s"
        call["seconds"] = round(time.monotonic() - started, 3)
        return answer

    async def close(self) -> None:
        await self._client.close()

    async def _ask_with_retries(
        self, messages: Messages, call: ModelCall, deadline: float, on_text: OnText | None, tools: Sequence[Any]
    ) -> Answer:
        retries = 0
        while True:
            speaks_openai, cap = self._speaks_openai, self._cap
            on_text = on_text if self._streams else None
            try:
                message = await self._send(messages, _options(speaks_openai, cap, tools), on_text)
            except Exception as error:  # A malformed answer surfaces as KeyError, TypeError, ValueError and others.
                if not speaks_openai and _is_openai_behind_a_gateway(error):
                    self._speaks_openai = True
                    continue
                if on_text and _rejects_streaming(error):
                    self._streams = False
                    continue
                failure = describe_failure(error)
                wait = max(FIRST_BACKOFF * 2**retries * random.uniform(0.5, 1), failure.retry_after or 0)
                if failure.retry_after is None or retries == RETRIES or time.monotonic() + wait >= deadline:
                    call["error"] = failure.cause
                    return Answer("", False, call)
                retries += 1
                await asyncio.sleep(wait)
                continue
            usage = getattr(message, "usage_metadata", None) or {}
            written = _token_count(usage.get("output_tokens"))
            call["input_tokens"] += _token_count(usage.get("input_tokens"))
            call["output_tokens"] += written
            text = _without_reasoning(message.text)
            finish = message.response_metadata.get("finish_reason")
            spent_on_reasoning = finish == "length" and len(text.encode()) < cap <= written
            if spent_on_reasoning and cap < REASONING_TOKENS:
                self._cap = REASONING_TOKENS
                continue
            if finish == "content_filter" or message.additional_kwargs.get("refusal"):
                call["error"] = "refused to answer"
                return Answer("", False, call)
            if tools and (requests := _tool_requests(message)):
                return Answer("", False, call, requests)
            if not text:
                call["error"] = "was cut off before it wrote anything" if finish == "length" else "sent an empty answer"
            # DeepSeek also stops early with "insufficient_system_resource", and vLLM with "abort".
            finished = finish in ("stop", "eos", "eos_token", "end_turn", None) and len(text) <= LONGEST_ANSWER
            return Answer(text[:LONGEST_ANSWER], not finished, call)

    async def _send(self, messages: Messages, options: dict[str, Any], on_text: OnText | None) -> BaseMessage:
        # An inherited LANGSMITH_TRACING would export the customer's words. So would a calling graph's callbacks.
        with tracing_context(enabled=False):
            if on_text is None:
                return await self._chat.ainvoke(messages, {"callbacks": []}, extra_body=options)
            stream = self._chat.astream(messages, {"callbacks": []}, extra_body=options, stream_usage=True)
            return await _read_stream(cast(AsyncGenerator[AIMessageChunk], stream), on_text)


async def _limit_response(response: httpx2.Response) -> None:
    is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
    limit_body(response, LARGEST_STREAM if is_stream else LARGEST_RESPONSE)


async def _read_stream(stream: AsyncGenerator[AIMessageChunk], on_text: OnText) -> BaseMessage:
    chunks, written, shown = [], "", 0
    async with aclosing(stream):
        async for chunk in stream:
            chunks.append(chunk)
            if chunk.content:
                if len(written := written + chunk.text) > LONGEST_STREAMED_TEXT:
                    raise ResponseTooLarge
                # Each update scans the whole text again, so a long text is updated less often.
                if len(written) <= LONGEST_ANSWER or len(written) > shown + 200:
                    on_text(_without_reasoning(written)[:LONGEST_ANSWER])
                    shown = len(written)
            # Buffered chunks never suspend this task, so yield, or a fast model would starve the event loop.
            await asyncio.sleep(0)
    # The chunks are merged once, because each merge parses all the tool calls so far.
    whole = AIMessageChunk(content="") + chunks
    # The only sign that a stream broke off is its missing finish reason.
    whole.response_metadata.setdefault("finish_reason", "broken")
    return whole


def _without_reasoning(text: str) -> str:
    return _REASONING_START.split(_REASONING_END.split(storable(text))[-1])[0].strip()


def _tool_requests(message: BaseMessage) -> list[ToolRequest]:
    """Includes the calls whose arguments are not valid JSON, so that the reviewer hears of them."""
    asked = [*getattr(message, "tool_calls", []), *getattr(message, "invalid_tool_calls", [])]
    return [ToolRequest(storable(str(one["name"]))[:64], one["args"]) for one in asked[:MOST_TOOL_REQUESTS]]


def _options(speaks_openai: bool, cap: int, tools: Sequence[Any]) -> dict[str, Any]:
    """OpenAI's reasoning models reject `max_tokens` and a temperature, while Ollama reads only `max_tokens`."""
    limits = {"max_completion_tokens": cap} if speaks_openai else {"max_tokens": cap, "temperature": TEMPERATURE}
    return {**limits, "tools": tools} if tools else limits


def _is_openai_behind_a_gateway(error: Exception) -> bool:
    complaints = ("Use 'max_completion_tokens'", "temperature")
    return isinstance(error, openai.BadRequestError) and any(words in error.message for words in complaints)


def _rejects_streaming(error: Exception) -> bool:
    """Some servers know no `stream_options`, and OpenAI streams some models only to verified organisations."""
    return isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError) and "stream" in error.message


def _token_count(tokens: object) -> int:
    return tokens if isinstance(tokens, int) and 0 <= tokens < 10_000_000 else 0
