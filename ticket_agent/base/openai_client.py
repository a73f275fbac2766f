"""Limits on what an OpenAI-compatible server answers. The SDK reads any response whole, an error's too."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

import httpx2
import openai


class ResponseTooLarge(openai.OpenAIError):
    """The SDK passes on an error of its own kind, and tries nothing again."""


class LimitedBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body that is counted after it is decompressed, since a few compressed bytes can unpack to gigabytes."""

    def __init__(self, response: httpx2.Response, largest: int, seconds: float) -> None:
        self._source = httpx2.Response(
            response.status_code, headers=response.headers, stream=response.stream, request=response.request
        )
        self._room, self._deadline = largest, time.monotonic() + seconds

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
        self._room -= len(chunk)
        if self._room < 0:
            raise ResponseTooLarge
        # The client's own timeout starts again with every byte.
        if time.monotonic() > self._deadline:
            raise httpx2.ReadTimeout("The body took too long.")
        return chunk


def limit_body(response: httpx2.Response, largest: int, seconds: float = float("inf")) -> None:
    """Call it from the client's response hook, which runs before any of the body is read."""
    response.stream = LimitedBody(response, largest, seconds)
    response.headers.pop("content-encoding", None)


def without_inherited_headers(key: str) -> dict[str, Any]:
    """Headers for an OpenAI client. The SDK adds some from the environment, where they were meant for OpenAI alone."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = ["OpenAI-Organization", "OpenAI-Project", *(name for name in custom if name.lower() != "authorization")]
    return {**{name: openai.omit for name in names if name}, "Authorization": f"Bearer {key}"}
