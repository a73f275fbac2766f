"""A model's use of tools while it writes one draft. It may make a few look-ups, and propose one action."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ticket_agent.assistant.drafting.request import CustomerRecord, ToolRequest
from ticket_agent.assistant.tools.declarations import Tool, Tools
from ticket_agent.assistant.tools.requests import build_request, is_available_for, look_up
from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.types import Call, Lookup

MOST_STEPS = 4
MOST_LOOKUPS = 6


@dataclass
class ToolSession:
    tools: Tools
    customer: Mapping[str, str]
    announce: Callable[[str], None]
    # The results of the run that is being replayed. They are reused instead of calling the service again.
    recorded: Sequence[Lookup] = ()
    # False in a backtest, which would otherwise call the service thousands of times.
    may_call: bool = True
    # The results so far, starting with the look-ups that staff made by hand.
    lookups: list[Lookup] = field(default_factory=list)
    proposal: Call | None = None
    # What the model requested in each step so far.
    steps: list[Sequence[ToolRequest]] = field(default_factory=list)
    _finished: bool = False
    _failure: Reason | None = None

    def offer(self) -> list[dict[str, Any]]:
        """Returns the functions that the model may call next, or none once it must write the reply."""
        if self._finished or len(self.steps) == MOST_STEPS:
            return []
        return [
            _function_schema(tool, preface)
            for preface, tools in (("", self.tools.lookups), ("Proposes, for staff to approve: ", self.tools.actions))
            for tool in tools.values()
            if is_available_for(tool, self.customer)
        ]

    async def use(self, requests: Sequence[ToolRequest]) -> None:
        self.steps.append(requests)
        asked: list[tuple[str, object]] = [(each["tool"], each["arguments"]) for each in self.lookups]
        wanted: list[ToolRequest] = []
        for request in requests:
            if request.name in self.tools.actions:
                self._propose(request)
            elif request not in [*asked, *wanted]:
                wanted.append(request)
        room = MOST_LOOKUPS - len(self.lookups)
        self.lookups += await asyncio.gather(*map(self._look_up, wanted[: max(room, 0)]))
        if len(wanted) > room or (wanted and len(self.steps) == MOST_STEPS):
            self._failure = Why.LOOKUPS_USED_UP()
        # Stop offering tools to a model that asks only for results it already has, or it would loop.
        self._finished |= not wanted or len(wanted) >= room

    @property
    def records(self) -> list[CustomerRecord]:
        records = []
        for lookup in self.lookups:
            title, error = f"Look-up: {describe_call(lookup)}", lookup["error"]
            text = f"It {error}." if error else lookup["text"]
            records.append(CustomerRecord("caution" if error else "lookup", title, text))
        if self.proposal:
            tool = self.tools.actions[self.proposal["tool"]]
            title = "Done for this customer by the time that they read the reply"
            text = f"{describe_call(self.proposal, tool.currency)}\n{tool.description}"
            records.append(CustomerRecord("act", title, text))
        return records

    @property
    def review_reason(self) -> Reason | None:
        """Why the ticket needs review whatever the draft says: a tool failed, or an action awaits approval."""
        failed = (Why.LOOKUP_FAILED(tool=each["tool"], cause=each["error"]) for each in self.lookups if each["error"])
        proposed = Why.ACTION_PROPOSED(tool=self.proposal["tool"]) if self.proposal else None
        return next(failed, None) or self._failure or proposed

    @property
    def doubt(self) -> Reason | None:
        """Why a draft with no failure still needs review: it used a look-up that is declared to need one."""
        used = (self.tools.lookups.get(each["tool"]) for each in self.lookups)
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

    async def _look_up(self, request: ToolRequest) -> Lookup:
        for each in self.recorded:
            if (each["tool"], each["arguments"]) == request:
                return {**each, "reused": True}
        try:
            tool = self.tools.lookup(request.name)
            if not self.may_call:
                raise InvalidInput("A backtest has only the results of the time.")
            self.announce(f"Looking up: {tool.title}")
            return await look_up(tool, request.arguments, self.customer)
        except InvalidInput as refusal:
            error = f"was not made. {refusal}".rstrip(".")
            return Lookup(tool=request.name, arguments={}, text="", error=error, seconds=0)


def _function_schema(tool: Tool, preface: str) -> dict[str, Any]:
    described = {"name": tool.name, "description": preface + tool.description, "parameters": tool.arguments}
    return {"type": "function", "function": described}
