"""Moving one ticket's thread forward, in memory."""

from itertools import takewhile
from typing import Any, cast

from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.base import CheckpointTuple

from ticket_agent.assistant.memory.summary import EMPTY_SUMMARY, Summary, with_messages
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Progress
from ticket_agent.storage.models.tickets import Author
from ticket_agent.storage.types.calls import ModelCall
from ticket_agent.storage.types.decisions import Decision, Hold
from ticket_agent.workflow.graph.build import BoundGraph
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.context import RunContext
from ticket_agent.workflow.graph.state import NEW_TURN, TicketState, Turn
from ticket_agent.workflow.runs.claims import WINDOW_MESSAGES, Claim


class Thread:
    def __init__(self, claim: Claim, head: CheckpointTuple | None) -> None:
        self.claim = claim
        # What the commit should note on the ticket besides the state.
        self.rule: Rule | None = None
        self.failed = False
        self.progress: Progress | None = None
        self.calls: list[ModelCall] = []
        # Messages before the window that the summary has not seen.
        self.missed: list[tuple[int, Author, str]] = []
        self.checkpoints = CheckpointBuffer(claim.ticket_id, claim.revision, head)
        self._graph = BoundGraph(self.checkpoints)

    @property
    def state(self) -> TicketState:
        return self.checkpoints.state

    @property
    def summary(self) -> Summary:
        return self.state.get("summary") or EMPTY_SUMMARY

    async def answer(self, context: RunContext) -> None:
        # New input restarts the graph but keeps old values, an earlier approval among them.
        reset = NEW_TURN if self.checkpoints.head else {}
        await self._graph.invoke(cast(TicketState, {**reset, **self._conversation()}), context)

    async def carry_out(self, decision: Decision, context: RunContext) -> None:
        await self._update({"decision": decision})
        await self._graph.invoke(None, context)

    async def hold(self, hold: Hold) -> None:
        self.failed = hold.get("failure", False)
        research, theirs = self.state.get("research"), self.claim.ticket.customer_key
        may_keep = hold.get("keep_draft") and not (research and research.get("customer", theirs) != theirs)
        draft = self.state.get("draft") if may_keep else hold["draft"]
        values = {**hold.get("state", {}), "decision": None, "review_reason": hold["reason"], "draft": draft}
        triage = self.state.get("triage")
        if triage and "replaces" in triage and triage["replaces"][0] == hold.get("undoes"):
            values["triage"] = triage["replaces"][1]
        await self._update(values)

    async def _update(self, values: dict[str, Any]) -> None:
        # As `rag`, whose router sends both decisions and holds to `human`, wherever the thread stood.
        await self._graph.update({**self._conversation(), "reply": None, **values}, as_node="rag")

    def _conversation(self) -> dict[str, Any]:
        """The changes that bring the state in line with the transcript, which alone knows what was delivered."""
        window = self.claim.window
        held = {message.id for message in self.state.get("messages", [])}
        gone = held - {message.id for message in window}
        messages = [RemoveMessage(id=str(message_id)) for message_id in gone] + [
            {"role": "user" if message.author == "customer" else "assistant", "content": message.text, "id": message.id}
            for message in window
            if message.id not in held
        ]
        turn = Turn(
            subject=self.claim.ticket.subject,
            unanswered=[message.id for message in window if message.unanswered],
            review_reason=self._why_review(),
            caution=next(
                (message.caution for message in reversed(window) if message.unanswered and message.caution), None
            ),
            taken_over=self.claim.ticket.taken_over,
        )
        settled = [
            (int(message.id), message.author, message.text)
            for message in takewhile(lambda message: not message.unanswered, window)
        ]
        summary = with_messages(
            self.summary,
            [(n, "customer" if by == "customer" else "support", text) for n, by, text in self.missed + settled],
        )
        changes = {
            "messages": messages,
            "turn": None if turn == self.state.get("turn") else turn,
            "summary": None if summary is self.summary else summary,
        }
        return {name: value for name, value in changes.items() if value}

    def _why_review(self) -> Reason | None:
        window = self.claim.window
        if self.claim.ticket.needs_person:
            return Why.WAS_IN_REVIEW()
        overflows = len(window) == WINDOW_MESSAGES and window[0].unanswered
        if overflows or any(message.clipped and message.unanswered for message in window):
            return Why.TOO_LONG()
        return None
