"""A ticket's thread during one run. It moves forward in memory, and nothing is stored until the run's commit."""

from itertools import takewhile
from typing import Any, cast

from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.base import CheckpointTuple

from ticket_agent.assistant.memory.summary import EMPTY_SUMMARY, Summary, with_messages
from ticket_agent.assistant.rules import first_match
from ticket_agent.base.reasons import Reason, Why
from ticket_agent.storage.models.rules import Rule
from ticket_agent.storage.models.runs import Progress
from ticket_agent.storage.models.tickets import Author
from ticket_agent.storage.types import Decision, Hold, ModelCall, new_decision
from ticket_agent.workflow.graph.build import BoundGraph
from ticket_agent.workflow.graph.checkpoints import CheckpointBuffer
from ticket_agent.workflow.graph.context import RunContext
from ticket_agent.workflow.graph.state import NEW_TURN, TicketState, Turn, used_other_requester
from ticket_agent.workflow.runs.claims import WINDOW_MESSAGES, Claim


class Thread:
    def __init__(self, claim: Claim, head: CheckpointTuple | None) -> None:
        self.claim = claim
        # What happened in this run that the commit needs and that the state does not hold.
        self.rule: Rule | None = None
        self.failed = False
        self.progress: Progress | None = None
        self.calls: list[ModelCall] = []
        # Messages that are older than the window and not yet in the summary.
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
        """Starts a new turn at `classify`, unless the ticket is spam or one of the team's rules closes it."""
        self.rule = self._matching_rule(context.resources.rules)
        if self.claim.ticket.spam or (self.rule and self.rule.action != "assign"):
            return await self.carry_out(new_decision("rule", self.claim.revision, "close"), context)
        # New input restarts the graph but keeps the old state, so an earlier approval has to be cleared.
        reset = NEW_TURN if self.checkpoints.head else {}
        return await self._graph.invoke(cast(TicketState, {**reset, **self._transcript_changes()}), context)

    async def carry_out(self, decision: Decision, context: RunContext) -> None:
        """Writes the decision to the thread, and resumes the graph at `human`."""
        await self._update({"decision": decision})
        await self._graph.invoke(None, context)

    async def hold(self, hold: Hold) -> None:
        """Pauses the thread before `human` without running any node, which puts the ticket in review."""
        self.failed = hold.get("failure", False)
        may_keep = hold.get("keep_draft") and not used_other_requester(self.state, self.claim.ticket.customer_key)
        draft = self.state.get("draft") if may_keep else hold["draft"]
        values = {**hold.get("state", {}), "decision": None, "review_reason": hold["reason"], "draft": draft}
        triage = self.state.get("triage")
        if triage and "replaces" in triage and triage["replaces"][0] == hold.get("undoes"):
            values["triage"] = triage["replaces"][1]
        await self._update(values)

    async def fail(self, reason: Reason) -> None:
        """Holds the ticket as failed. If the run was carrying out a decision, the reviewer's text is kept."""
        decision = self.claim.decision
        await self.hold(Hold(reason=reason, draft=decision["draft"] if decision else None, failure=True))

    async def _update(self, values: dict[str, Any]) -> None:
        # Updating as `rag` makes its router send the thread to `human`, wherever the thread stood before.
        await self._graph.update({**self._transcript_changes(), "reply": None, **values}, as_node="rag")

    def _transcript_changes(self) -> dict[str, Any]:
        """The updates that bring the state in line with the transcript, which alone knows what was delivered."""
        window = self.claim.window
        held = {message.id for message in self.state.get("messages", [])}
        gone = held - {message.id for message in window}
        messages = [RemoveMessage(id=str(message_id)) for message_id in gone] + [
            {"role": "user" if message.author == "customer" else "assistant", "content": message.text, "id": message.id}
            for message in window
            if message.id not in held
        ]
        unanswered = [message for message in window if message.unanswered]
        turn = Turn(
            subject=self.claim.ticket.subject,
            unanswered=[message.id for message in unanswered],
            review_reason=self._why_review(),
            caution=next((message.caution for message in reversed(unanswered) if message.caution), None),
            taken_over=self.claim.ticket.taken_over,
        )
        answered = takewhile(lambda message: not message.unanswered, window)
        older = [*self.missed, *((int(message.id), message.author, message.text) for message in answered)]
        summary = with_messages(
            self.summary, [(n, "customer" if by == "customer" else "support", text) for n, by, text in older]
        )
        changes = {
            "messages": messages,
            "turn": None if turn == self.state.get("turn") else turn,
            "summary": None if summary is self.summary else summary,
        }
        return {name: value for name, value in changes.items() if value}

    def _matching_rule(self, rules: list[Rule]) -> Rule | None:
        """Rules apply only before anyone has answered or handled a ticket, so a new rule never closes an old one."""
        ticket, window = self.claim.ticket, self.claim.window
        if ticket.seen_by_staff or ticket.needs_person or any(message.author != "customer" for message in window):
            return None
        return first_match(rules, ticket.customer.get("email", ""), ticket.subject)

    def _why_review(self) -> Reason | None:
        window = self.claim.window
        if self.claim.ticket.needs_person:
            return Why.WAS_IN_REVIEW()
        overflows = len(window) == WINDOW_MESSAGES and window[0].unanswered
        if overflows or any(message.clipped and message.unanswered for message in window):
            return Why.TOO_LONG()
        return None
