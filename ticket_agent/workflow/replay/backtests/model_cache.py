"""A chat model words each answer anew. Within one backtest case, the same request must get the same answer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ticket_agent.assistant.drafting.drafter import Drafter
from ticket_agent.assistant.drafting.request import (
    CustomerRecord,
    DraftRequest,
    DraftResult,
    OnText,
    Toolbox,
    ToolRequest,
)
from ticket_agent.storage.types.calls import ModelCall

Said = tuple[str | None, list[ModelCall]]


@dataclass
class _WatchedToolbox:
    toolbox: Toolbox
    used: list[Sequence[ToolRequest]] = field(default_factory=list)

    def offer(self) -> list[dict[str, Any]]:
        return self.toolbox.offer()

    async def use(self, requests: Sequence[ToolRequest]) -> None:
        self.used.append(requests)
        await self.toolbox.use(requests)

    @property
    def records(self) -> list[CustomerRecord]:
        return self.toolbox.records


class CachingDrafter(Drafter):
    """Asks another drafter, but only once for each request."""

    def __init__(self, drafter: Drafter) -> None:
        self.has_model, self._drafter = drafter.has_model, drafter
        # Those that were really made.
        self.calls: list[ModelCall] = []
        self._drafts: dict[str, tuple[DraftResult, list[Sequence[ToolRequest]]]] = {}
        self._said: dict[str, Said] = {}

    async def draft(
        self, brief: DraftRequest, on_text: OnText | None = None, toolbox: Toolbox | None = None
    ) -> DraftResult:
        # A change to any article moves every score a little, and the model is not shown them.
        request = repr(replace(brief, hits=[replace(hit, score=0) for hit in brief.hits]))
        if request in self._drafts:
            drafted, used = self._drafts[request]
            if toolbox:
                # The toolbox holds the look-ups and the proposed action, which decide whether the draft may be sent.
                for requests in used:
                    await toolbox.use(requests)
            return drafted
        watched = _WatchedToolbox(toolbox) if toolbox else None
        drafted = await self._drafter.draft(brief, on_text, watched)
        self._drafts[request] = drafted, watched.used if watched else []
        self.calls += drafted.calls
        return drafted

    async def summarise(self, summary: str, turns: Sequence[tuple[str, str]]) -> Said:
        return await self._once(self._drafter.summarise, summary, turns)

    async def second_opinion(self, text: str, candidates: Mapping[str, str]) -> Said:
        return await self._once(self._drafter.second_opinion, text, candidates)

    async def _once(self, ask: Callable[..., Awaitable[Said]], *arguments: object) -> Said:
        request = repr((ask.__name__, arguments))
        if request not in self._said:
            self._said[request] = await ask(*arguments)
            self.calls += self._said[request][1]
        return self._said[request]
