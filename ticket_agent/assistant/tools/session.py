"""What a model may do with the tools while it writes one draft: read a few times, and propose one action."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ticket_agent.assistant.drafting.request import CustomerRecord, ToolRequest
from ticket_agent.assistant.tools.declarations import Tool, Tools
from ticket_agent.assistant.tools.lookups import look_up, refused
from ticket_agent.assistant.tools.requests import build_request, is_available_for
from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.types.calls import Call, Lookup

MOST_STEPS = 4
MOST_LOOKUPS = 6


@dataclass
class ToolSession:
    tools: Tools
    customer: Mapping[str, str]
    announce: Callable[[str], None]
    # From the run that is being replayed. These answer instead of the service.
    recorded: Sequence[Lookup] = ()
    # Off in a backtest, which would ask the service thousands of times.
    may_call: bool = True
    # Starts with those that staff have made by hand.
    lookups: list[Lookup] = field(default_factory=list)
    proposal: Call | None = None
    _steps: int = 0
    _finished: bool = False
    _failure: Reason | None = None

    def offer(self) -> list[dict[str, Any]]:
        if self._finished or self._steps == MOST_STEPS:
            return []
        return [
            _function(tool, preface)
            for preface, tools in (("", self.tools.lookups), ("Proposes, for staff to approve: ", self.tools.actions))
            for tool in tools.values()
            if is_available_for(tool, self.customer)
        ]

    async def use(self, requests: Sequence[ToolRequest]) -> None:
        self._steps += 1
        asked: list[tuple[str, object]] = [(one["tool"], one["arguments"]) for one in self.lookups]
        reads: list[ToolRequest] = []
        for request in requests:
            if request.name in self.tools.actions:
                self._propose(request)
            elif request not in [*asked, *reads]:
                reads.append(request)
        room = MOST_LOOKUPS - len(self.lookups)
        self.lookups += await asyncio.gather(*map(self._read, reads[: max(room, 0)]))
        if len(reads) > room or (reads and self._steps == MOST_STEPS):
            self._failure = Why.LOOKUPS_USED_UP()
        # A model that asks only for what it already has would go round in circles.
        self._finished |= not reads or len(reads) >= room

    @property
    def records(self) -> list[CustomerRecord]:
        records = [
            CustomerRecord("lookup", f"Look-up: {describe_call(one)}", one["text"])
            if not one["error"]
            else CustomerRecord("caution", f"Look-up: {describe_call(one)}", f"It {one['error']}.")
            for one in self.lookups
        ]
        if self.proposal:
            tool = self.tools.actions[self.proposal["tool"]]
            title = "Done for this customer by the time that they read the reply"
            records.append(
                CustomerRecord("act", title, f"{describe_call(self.proposal, tool.currency)}\n{tool.description}")
            )
        return records

    @property
    def review_reason(self) -> Reason | None:
        """Why a person must look, whatever the draft says."""
        failed = (Why.LOOKUP_FAILED(tool=one["tool"], cause=one["error"]) for one in self.lookups if one["error"])
        proposed = Why.ACTION_PROPOSED(tool=self.proposal["tool"]) if self.proposal else None
        return next(failed, None) or self._failure or proposed

    @property
    def doubt(self) -> Reason | None:
        used = (self.tools.lookups.get(one["tool"]) for one in self.lookups)
        return next((Why.LOOKUP_IS_REVIEWED(tool=tool.name) for tool in used if tool and tool.needs_review), None)

    def _propose(self, request: ToolRequest) -> None:
        self._finished = True
        try:
            build_request(self.tools.actions[request.name], request.arguments, self.customer)
        except InvalidInput as refusal:
            self._failure = Why.ACTION_OUT_OF_LIMITS(tool=request.name, cause=str(refusal))
            return
        if self.proposal is None:
            self.proposal = Call(tool=request.name, arguments=request.arguments)
            self.announce(f"Proposing {describe_call(self.proposal)}")

    async def _read(self, request: ToolRequest) -> Lookup:
        for one in self.recorded:
            if (one["tool"], one["arguments"]) == request:
                return {**one, "reused": True}
        try:
            tool = self.tools.lookup(request.name)
            if not self.may_call:
                raise InvalidInput("A backtest has only the results of the time.")
            self.announce(f"Looking up: {tool.title}")
            return await look_up(tool, request.arguments, self.customer)
        except InvalidInput as refusal:
            return refused(request.name, refusal)


def _function(tool: Tool, preface: str) -> dict[str, Any]:
    described = {"name": tool.name, "description": preface + tool.description, "parameters": tool.arguments}
    return {"type": "function", "function": described}
