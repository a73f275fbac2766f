"""A thread's state. Field names are a stored format: add optional fields, and never rename one."""

from typing import Annotated, Literal, NotRequired, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages

from ticket_agent.assistant.memory.summary import Summary
from ticket_agent.base.reasons import Reason
from ticket_agent.storage.models.triage import Priority
from ticket_agent.storage.types.calls import Lookup, ModelCall
from ticket_agent.storage.types.decisions import Decision
from ticket_agent.storage.types.drafts import Draft


class Turn(TypedDict):
    subject: str
    # The ids of the messages that still need an answer.
    unanswered: list[str]
    # Why this turn may not be answered automatically, whatever it turns out to be about.
    review_reason: Reason | None
    # The same, from the channel. It says something about the message, so staff hear of it before any other reason.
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
    # Where a decision corrected the category: its revision and the triage before it, which an undo puts back.
    replaces: NotRequired[tuple[int, Triage | None]]


class Match(TypedDict):
    article: str
    version: int
    score: float
    internal: bool


class Research(TypedDict):
    """What the draft was made from."""

    matches: list[Match]
    calls: list[ModelCall]
    prompt_version: str
    policy: str
    # The version of the installation's settings: articles, categories, guidance.
    generation: int
    # For earned autonomy: the reply's score under this set-up, and the terms on which it might have been sent.
    setup: str
    score: float
    threshold: float | None
    audit_share: float
    lookups: NotRequired[list[Lookup]]
    # Whose look-ups, memory or actions it had. Neither they nor the draft serve once the ticket is someone else's.
    customer: NotRequired[str]
    # The ids of messages on the customer's other tickets. Their text is not copied, so that it can be forgotten.
    recollections: NotRequired[list[int]]


class Steering(TypedDict, total=False):
    """What staff have fixed by hand. It has a field of its own, since the nodes overwrite theirs."""

    triage: Triage
    articles: list[str]
    instruction: str


class Reply(TypedDict):
    """The intent to send the state's draft. With no actor, the authority is a policy."""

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
    # A fork or a backtest: it can only end paused.
    rehearsal: bool


NEW_TURN = TicketState(
    triage=None, research=None, draft=None, review_reason=None, decision=None, reply=None, steering=None
)


def question_of(state: TicketState) -> str:
    from_customer = [message for message in state.get("messages", []) if message.type == "human"]
    unanswered = [message for message in from_customer if message.id in state["turn"]["unanswered"]]
    return "\n\n".join(message.text for message in unanswered or from_customer[-1:])
