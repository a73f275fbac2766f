"""Caches the chat model's answers within one backtest case.

A model words each answer anew, so without this the two sides would differ even where they ask the same thing.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.request import DraftRequest, DraftResult, OnText, ToolRequest
from ticket_agent.assistant.tools.session import ToolSession
from ticket_agent.storage.types import ModelCall

type Answer = tuple[str | None, list[ModelCall]]


class CachingDrafter(Drafter):
    """Asks another drafter, but only once for each request."""

    def __init__(self, drafter: Drafter) -> None:
        self.has_model, self._drafter = drafter.has_model, drafter
        # The calls that really reached the model.
        self.calls: list[ModelCall] = []
        self._drafts: dict[str, tuple[DraftResult, list[Sequence[ToolRequest]]]] = {}
        self._answers: dict[str, Answer] = {}

    async def draft(
        self, request: DraftRequest, on_text: OnText | None = None, tools: ToolSession | None = None
    ) -> DraftResult:
        # Scores are left out of the key: a change to any article moves them all, and the model never sees them.
        key = repr(replace(request, hits=[replace(hit, score=0) for hit in request.hits]))
        if key in self._drafts:
            drafted, used = self._drafts[key]
            if tools:
                # The tool calls are repeated, because look-ups and a proposed action affect whether a draft is sent.
                for requests in used:
                    await tools.use(requests)
            return drafted
        drafted = await self._drafter.draft(request, on_text, tools)
        self._drafts[key] = drafted, tools.steps if tools else []
        self.calls += drafted.calls
        return drafted

    async def summarise(self, summary: str, turns: Sequence[tuple[str, str]]) -> Answer:
        return await self._once(self._drafter.summarise, summary, turns)

    async def second_opinion(self, text: str, candidates: Mapping[str, str]) -> Answer:
        return await self._once(self._drafter.second_opinion, text, candidates)

    async def _once(self, ask: Callable[..., Awaitable[Answer]], *arguments: object) -> Answer:
        key = repr((ask.__name__, arguments))
        if key not in self._answers:
            self._answers[key] = await ask(*arguments)
            self.calls += self._answers[key][1]
        return self._answers[key]
