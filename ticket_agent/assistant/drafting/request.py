"""What the drafter is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from ticket_agent.base.reasons import Reason
from ticket_agent.knowledge.search.hits import Hit
from ticket_agent.storage.types.calls import ModelCall
from ticket_agent.storage.types.drafts import Draft

# Told the whole text so far, as a model writes it.
OnText = Callable[[str], None]


@dataclass(frozen=True)
class CustomerRecord:
    """A source that is about this customer. Only an `act` lets a draft say that something was done for them."""

    kind: Literal["lookup", "act", "caution"]
    title: str
    text: str


@dataclass(frozen=True)
class PromptMemory:
    # The model's account of what lies before the window.
    summary: str = ""
    # Who said it, and what. Best first.
    facts: Sequence[tuple[str, str]] = ()
    # From the customer's other tickets: the day, who said it, and what.
    earlier: Sequence[tuple[str, str, str]] = ()


@dataclass(frozen=True)
class DraftRequest:
    # Oldest first.
    conversation: list[tuple[Literal["customer", "support"], str]]
    subject: str
    language: str
    # Best first.
    hits: list[Hit]
    guidance: str
    # A reviewer's, for this draft alone. Staff wrote it and the incident notice, so the checks trust their facts.
    instruction: str = ""
    notice: str = ""
    records: Sequence[CustomerRecord] = ()
    remembered: PromptMemory = PromptMemory()


class ToolRequest(NamedTuple):
    name: str
    # As the model wrote them, and so perhaps anything.
    arguments: Any


class Toolbox(Protocol):
    def offer(self) -> list[dict[str, Any]]:
        """The functions that the model may call next. Empty once it must write."""

    async def use(self, requests: Sequence[ToolRequest]) -> None: ...

    @property
    def records(self) -> list[CustomerRecord]: ...


@dataclass(frozen=True)
class DraftResult:
    draft: Draft | None
    # Why a person must look: the model failed, or a check did. None if the draft may go out.
    failure: Reason | None
    calls: list[ModelCall]
    cited_records: Sequence[CustomerRecord] = ()
