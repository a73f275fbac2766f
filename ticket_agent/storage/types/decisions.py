"""What a run can be told to do besides answering a message: apply a decision, or put the ticket in review."""

from typing import Any, Literal, NotRequired, TypedDict

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.types.calls import Call
from ticket_agent.storage.types.drafts import Draft, Source

Action = Literal["approve", "redraft", "close"]


class ApprovedCall(TypedDict):
    call: Call
    # What the action acts on, and the outbox ids of earlier actions on it that the approver chose to repeat.
    target: str
    known: list[int]
    currency: str
    # The idempotency key of an earlier try whose outcome is unknown.
    key: NotRequired[str]


class Decision(TypedDict):
    revision: int
    action: Action
    actor: str
    # What was approved, word for word.
    draft: Draft | None
    # Set if the reviewer corrected the category.
    category: str | None
    # The versions of the cited articles that the reviewer knew of.
    cited: list[Source]
    # With `approve`: set if the reviewer was told that the reply goes to the reply URL. Nothing else may deliver it.
    for_receiver: NotRequired[bool]
    undo_seconds: NotRequired[float]
    approved_call: NotRequired[ApprovedCall]
    # Set if the reviewer was told that nothing would be sent. That holds even if shadow mode has ended since.
    in_shadow: NotRequired[bool]
    # With `redraft`: the articles to draft from instead of searching, and what to do differently.
    articles: NotRequired[list[str]]
    instruction: NotRequired[str]
    # Set to keep the articles and the instruction of the last redraft instead.
    as_before: NotRequired[bool]
    # With `close`: staff have replied in another program.
    answered_elsewhere: NotRequired[bool]
    # With `answered_elsewhere`: that reply was our own, which arrived after it had been given up.
    arrived_late: NotRequired[bool]
    # With `close`: staff have closed the conversation in another program, with no reply.
    closed_elsewhere: NotRequired[bool]


class Hold(TypedDict):
    """Tells a run to put the ticket in review."""

    reason: Reason
    draft: Draft | None
    # Set to keep the thread's last draft instead of `draft`.
    keep_draft: NotRequired[bool]
    failure: NotRequired[bool]
    # The revision of a decision that is being undone. Any category that the decision chose is undone too.
    undoes: NotRequired[int]
    # Further fields of the state, from the fork whose draft this is.
    state: NotRequired[dict[str, Any]]


def new_decision(actor: str, revision: int, action: Action) -> Decision:
    return Decision(revision=revision, action=action, actor=actor, draft=None, category=None, cited=[])
