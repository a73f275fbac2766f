"""The state of a ticket's thread. Field names are a stored format: add optional fields, and never rename one."""

from typing import Annotated, Literal, NotRequired, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages

from ticket_agent.assistant.memory.summary import Summary
from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.triage import Priority
from ticket_agent.storage.types import Decision, Draft, Lookup, ModelCall


class Turn(TypedDict):
    subject: str
    # The ids of the messages that still need an answer.
    unanswered: list[str]
    # Why this turn needs a review whatever its category, for example because its text was too long to read whole.
    review_reason: Reason | None
    # The channel's warning about a message. It also forces a review, and is shown in preference to other reasons.
    caution: Reason | None
    taken_over: bool


class Triage(TypedDict):
    category: str | None
    confidence: float
    priority: Priority
    language: str
    chosen_by: Literal["classifier", "model", "staff"]
    classifier_version: int | None
    policy: str
    calls: list[ModelCall]
    # If a decision changed the category: that decision's revision, and the earlier triage, which an undo restores.
    replaces: NotRequired[tuple[int, Triage | None]]


class Match(TypedDict):
    article: str
    version: int
    score: float
    internal: bool


class RequesterResearch(TypedDict, total=False):
    """The part of `Research` that is about the requester."""

    # The key of the requester whose data was used. If the ticket changes hands, the draft must not be reused.
    customer: str
    lookups: list[Lookup]
    # The ids of past messages on the requester's other tickets. Their text is not copied, so that it can be erased.
    recollections: list[int]


class Research(RequesterResearch):
    """What the draft was made from."""

    matches: list[Match]
    calls: list[ModelCall]
    prompt_version: str
    policy: str
    # The version of the installation's articles, categories and guidance.
    generation: int
    # For earned autonomy: the draft's score under this set-up, and the threshold and audit share that applied.
    setup: str
    score: float
    threshold: float | None
    audit_share: float


class Steering(TypedDict, total=False):
    """Staff's choices that the nodes must follow. They are kept apart because each node overwrites its own output."""

    triage: Triage
    articles: list[str]
    instruction: str


class Reply(TypedDict):
    """The intent to send the state's draft. `actor` is the person who approved it, or None for an automatic reply."""

    actor: str | None


class TicketState(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    summary: Summary
    turn: Turn
    triage: Triage | None
    research: Research | None
    draft: Draft | None
    # Once set, the turn can only leave through `human`.
    review_reason: Reason | None
    decision: Decision | None
    reply: Reply | None
    steering: Steering | None
    # True in a dry run, which always ends paused before `human`.
    rehearsal: bool


NEW_TURN = TicketState(
    triage=None, research=None, draft=None, review_reason=None, decision=None, reply=None, steering=None
)


def question_of(state: TicketState) -> str:
    """The text of the unanswered messages or, if all are answered, of the customer's last one."""
    from_customer = [message for message in state.get("messages", []) if message.type == "human"]
    unanswered = [message for message in from_customer if message.id in state["turn"]["unanswered"]]
    return "\n\n".join(message.text for message in unanswered or from_customer[-1:])


def model_failed(state: TicketState) -> bool:
    """Whether the last call to the chat model for the state's draft ended in an error."""
    research = state.get("research")
    return bool(research and research["calls"] and research["calls"][-1]["error"])


def holds_correction(state: TicketState) -> bool:
    return "correction" in (state.get("draft") or {})


def used_other_requester(state: TicketState, customer_key: str) -> bool:
    """Whether the draft used the data of someone who is no longer the ticket's requester."""
    research = state.get("research")
    return research is not None and research.get("customer", customer_key) != customer_key
