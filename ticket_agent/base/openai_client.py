"""Safeguards for OpenAI clients: limits on responses, which the SDK reads whole, and on the headers that it adds."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

import httpx2
import openai


class ResponseTooLarge(openai.OpenAIError):
    """An OpenAIError, because the SDK passes its own errors on without retrying."""


class LimitedBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body that is counted after it is decompressed, since a few compressed bytes can unpack to gigabytes."""

    def __init__(self, response: httpx2.Response, largest: int, seconds: float) -> None:
        self._source = httpx2.Response(
            response.status_code, headers=response.headers, stream=response.stream, request=response.request
        )
        self._bytes_left, self._deadline = largest, time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        return map(self._counted, self._source.iter_bytes())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self._source.aiter_bytes()) as chunks:
            async for chunk in chunks:
                yield self._counted(chunk)

    def close(self) -> None:
        self._source.close()

    async def aclose(self) -> None:
        await self._source.aclose()

    def _counted(self, chunk: bytes) -> bytes:
        self._bytes_left -= len(chunk)
        if self._bytes_left < 0:
            raise ResponseTooLarge
        # The client's own timeout starts again with every byte, so it cannot stop a body that trickles.
        if time.monotonic() > self._deadline:
            raise httpx2.ReadTimeout("The body took too long.")
        return chunk


def limit_body(response: httpx2.Response, largest: int, seconds: float = float("inf")) -> None:
    """Call this from the client's response hook, which runs before any of the body is read."""
    response.stream = LimitedBody(response, largest, seconds)
    response.headers.pop("content-encoding", None)


def without_inherited_headers(key: str) -> dict[str, Any]:
    """Default headers that cancel those which the SDK takes from the environment, as they are meant for OpenAI."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = ["OpenAI-Organization", "OpenAI-Project", *(name for name in custom if name.lower() != "authorization")]
    return {**{name: openai.omit for name in names if name}, "Authorization": f"Bearer {key}"}
