"""What a run can be told to do besides answering a message. Stored in run rows and checkpoints."""

from typing import Literal, TypedDict

from ticket_agent.drafting.draft import Draft, Source

# Decisions have a lane of their own, so that a reviewer never waits behind a backlog.
RunLane = Literal["messages", "decisions"]
Action = Literal["approve", "redraft", "close"]


class Decision(TypedDict):
    revision: int
    action: Action
    actor: str
    # What was approved, word for word.
    draft: Draft | None
    # Set if the reviewer corrected it.
    category: str | None
    # The cited articles as they stood at the decision.
    cited: list[Source]


class Hold(TypedDict):
    """Puts the ticket in review."""

    reason: str
    draft: Draft | None


def staff_draft(text: str, sources: list[Source]) -> Draft:
    return Draft(text=text, kind="staff", cited_text=text, sources=sources, findings=[])
