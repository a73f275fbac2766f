"""Describes a ticket's checkpoints in plain words, as steps of a timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from langgraph.graph import START

from ticket_agent.assistant.tools.results import describe_call
from ticket_agent.base.reasons import explain, parts_of
from ticket_agent.storage.types import ModelCall
from ticket_agent.workflow.graph.state import TicketState, question_of
from ticket_agent.workflow.replay.history import SavedCheckpoint

TRIAGE_FIELDS = ("Category", "Confidence", "Priority")


@dataclass
class Step:
    """What led to one checkpoint."""

    checkpoint: SavedCheckpoint
    actor: str
    summary: str
    starts_turn: bool = False
    seconds: float | None = None
    calls: list[ModelCall] = field(default_factory=list)
    # What the step saw, such as the classifier's version.
    saw: dict[str, str] = field(default_factory=dict)
    # For each field that the step changed, its value before and after.
    changes: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def tokens(self) -> int:
        return sum(call["input_tokens"] + call["output_tokens"] for call in self.calls)


def timeline(history: Sequence[SavedCheckpoint]) -> list[Step]:
    steps: list[Step] = []
    for before, checkpoint in zip([None, *history], history, strict=False):
        if checkpoint.next == [START]:
            continue
        node = before.next[0] if before and before.next and checkpoint.source == "loop" else None
        step = _describe(node, before.state if before else {}, checkpoint)
        if before and node not in (None, START):
            step.seconds = (checkpoint.created_at - before.created_at).total_seconds()
        if node != START:
            step.changes = compare(before.state if before else {}, checkpoint.state)
        # A changed category is applied by `human`, but is shown with the step before, which is the reviewer's decision.
        if node == "human" and (decision := checkpoint.state.get("decision")) and decision["category"] and steps:
            steps[-1].summary += f", and changed the category to {decision['category']}"
            steps[-1].changes |= {name: step.changes.pop(name) for name in TRIAGE_FIELDS if name in step.changes}
        steps.append(step)
    return steps


def shown_fields(state: TicketState) -> dict[str, str]:
    triage, draft = state.get("triage"), state.get("draft")
    return {
        "Category": (triage and triage["category"]) or "",
        "Confidence": f"{triage['confidence']:.0%}" if triage and triage["category"] else "",
        "Priority": triage["priority"] if triage else "",
        "Sources": ", ".join(f"{one['article']} v{one['version']}" for one in draft["sources"]) if draft else "",
        "Draft": draft["text"] if draft else "",
        "Action": describe_call(draft["action"]) if draft and "action" in draft else "",
        "Review reason": explain(state.get("review_reason")),
    }


def compare(before: TicketState, after: TicketState) -> dict[str, tuple[str, str]]:
    was = shown_fields(before)
    return {name: (was[name], value) for name, value in shown_fields(after).items() if value != was[name]}


def _describe(node: str | None, before: TicketState, checkpoint: SavedCheckpoint) -> Step:
    """`node` is the node that made the checkpoint, or None if a decision, a hold or a fork's start made it."""
    state = checkpoint.state
    triage, research, decision = state.get("triage"), state.get("research"), state.get("decision")
    if node == START:
        return Step(checkpoint, "customer", f"Wrote: {question_of(state)}", starts_turn=True)
    if node == "classify" and triage:
        by = {"classifier": "classifier", "model": "chat model", "staff": "staff"}[triage["chosen_by"]]
        summary = f"Sorted it into {triage['category']}" if triage["category"] else "Found no category"
        saw = {"Classifier": f"version {triage['classifier_version'] or 'none'}", "Policy": triage["policy"]}
        return Step(checkpoint, by, summary + _if_paused(checkpoint), calls=triage["calls"], saw=saw)
    if node == "rag" and research:
        draft = state.get("draft")
        verb = {"quoted": "Quoted an article", "written": "Wrote a draft", "staff": "Left the text to staff"}
        found = ", ".join(f"{match['article']} v{match['version']}" for match in research["matches"])
        saw = {
            "Articles": found or "none that fit",
            "Policy": research["policy"],
            "Settings": f"version {research['generation']}",
        }
        if research["calls"]:
            saw |= {"Model": research["calls"][-1]["model"], "Prompt": f"version {research['prompt_version']}"}
        for lookup in research.get("lookups", []):
            label = "Look-up, reused" if lookup.get("reused") else "Look-up"
            text = f"{describe_call(lookup)}\n{lookup['text'] or lookup['error']}"
            saw[label] = f"{saw[label]}\n\n{text}" if label in saw else text
        if recollections := research.get("recollections"):
            saw["Memory"] = f"{len(recollections)} of the messages on this customer's other tickets"
        summary = (verb[draft["kind"]] if draft else "Made no draft") + _if_paused(checkpoint)
        return Step(checkpoint, "assistant", summary, calls=research["calls"], saw=saw)
    if node == "human":
        done = {"approve": "Passed the approved text on", "redraft": "Went back for a new draft", "close": "Closed it"}
        return Step(checkpoint, "engine", done[decision["action"]] if decision else "Found no decision, and waited on")
    if node == "reply" and decision and decision.get("in_shadow"):
        return Step(checkpoint, "engine", "Sent nothing, because shadow mode was on")
    if node == "reply":
        authority = f"approved by {decision['actor']}" if decision else "allowed by the policy"
        return Step(checkpoint, "engine", f"Put the reply in the outbox, {authority}")
    if decision and decision.get("answered_elsewhere"):
        how = "The reply arrived after all" if decision.get("arrived_late") else "Answered outside the console"
        return Step(checkpoint, decision["actor"], how)
    if decision:
        draft = before.get("draft")
        as_drafted = decision["draft"] and draft and decision["draft"]["text"] == draft["text"]
        approved = "Approved the draft" if as_drafted else "Approved their own text"
        decided = {"approve": approved, "redraft": "Asked for a new draft", "close": "Decided to close it"}
        instruction = f": {decision['instruction']}" if "instruction" in decision else ""
        return Step(checkpoint, decision["actor"], decided[decision["action"]] + instruction)
    if state.get("rehearsal"):
        return Step(checkpoint, "engine", "Started the fork")
    actors = (part["data"].get("actor") for part in parts_of(state.get("review_reason")))
    return Step(checkpoint, next(filter(None, actors), "engine"), "Put it in review")


def _if_paused(checkpoint: SavedCheckpoint) -> str:
    return ", and paused for review" if checkpoint.next == ["human"] else ""
