"""What the drafter is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ticket_agent.base.reasons import Reason
from ticket_agent.knowledge.search.hits import Hit
from ticket_agent.storage.types import Draft, ModelCall

# A callback that gets the whole text so far, repeatedly, while a model writes it.
OnText = Callable[[str], None]


@dataclass(frozen=True)
class CustomerRecord:
    """A source about this customer. Only the kind `act` lets a draft say that something was done for them."""

    kind: Literal["lookup", "act", "caution"]
    title: str
    text: str


@dataclass(frozen=True)
class PromptMemory:
    # The model's summary of the messages that no longer fit in the prompt.
    summary: str = ""
    # Pairs of author and text, most useful first.
    facts: Sequence[tuple[str, str]] = ()
    # The date, author and text of messages on the customer's other tickets.
    earlier: Sequence[tuple[str, str, str]] = ()


@dataclass(frozen=True)
class DraftRequest:
    # Pairs of author and text, oldest first.
    conversation: list[tuple[Literal["customer", "support"], str]]
    subject: str
    language: str
    # The matching articles, best first.
    hits: list[Hit]
    guidance: str
    # A reviewer's instruction, and an incident notice. Staff wrote both, so the checks accept their facts.
    instruction: str = ""
    notice: str = ""
    records: Sequence[CustomerRecord] = ()
    remembered: PromptMemory = PromptMemory()


class ToolRequest(NamedTuple):
    name: str
    # The model wrote these, so they may be of any type.
    arguments: Any


@dataclass(frozen=True)
class DraftResult:
    draft: Draft | None
    # Why the draft needs review, such as a failed model call or check. None if nothing failed.
    failure: Reason | None
    calls: list[ModelCall]
    cited_records: Sequence[CustomerRecord] = ()
