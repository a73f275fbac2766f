"""What a run can be told to do besides answering a message. Stored in run rows and checkpoints."""

from typing import Any, Literal, NotRequired, TypedDict

from ticket_agent.base.reasons import Reason
from ticket_agent.storage.types.calls import Call
from ticket_agent.storage.types.drafts import Draft, Source

Action = Literal["approve", "redraft", "close"]


class ApprovedCall(TypedDict):
    call: Call
    # What it acts on, and the earlier actions on the same that the admin chose to repeat.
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
    # Set if the reviewer corrected it.
    category: str | None
    # The versions of the cited articles that the reviewer knew of.
    cited: list[Source]
    # With `approve`.
    # The reviewer was told that the reply would be posted to the address for replies, so only that can deliver it.
    for_receiver: NotRequired[bool]
    undo_seconds: NotRequired[float]
    approved_call: NotRequired[ApprovedCall]
    # The reviewer was told that nothing would be sent, and that holds even if shadow mode has ended since.
    in_shadow: NotRequired[bool]
    # With `redraft`: the articles to draft from instead of searching, and what to do differently.
    articles: NotRequired[list[str]]
    instruction: NotRequired[str]
    # Keep the articles and the instruction of the last redraft instead.
    as_before: NotRequired[bool]
    # With `close`: staff have replied in another program.
    answered_elsewhere: NotRequired[bool]
    # Beside that: it was our own reply, which arrived after it had been given up.
    arrived_late: NotRequired[bool]
    # With `close`: staff have closed the conversation in another program, with no reply.
    closed_elsewhere: NotRequired[bool]


class Hold(TypedDict):
    """Puts the ticket in review."""

    reason: Reason
    draft: Draft | None
    # Leave the thread's last draft in place instead.
    keep_draft: NotRequired[bool]
    failure: NotRequired[bool]
    # The revision of a decision that is taken back, and with it any category that it chose.
    undoes: NotRequired[int]
    # Further fields of the state, from the fork whose draft this is.
    state: NotRequired[dict[str, Any]]


def new_decision(actor: str, revision: int, action: Action) -> Decision:
    return Decision(revision=revision, action=action, actor=actor, draft=None, category=None, cited=[])
