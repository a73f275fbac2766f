"""Calls, drafts and decisions. They are stored as JSON in rows and checkpoints, so field names are a stored format."""

from typing import Any, Literal, NotRequired, TypedDict

from ticket_agent.base.reasons import Reason

Purpose = Literal["triage", "draft", "rewrite", "summary"]

DecisionKind = Literal["approve", "redraft", "close"]


class Call(TypedDict):
    tool: str
    arguments: dict[str, Any]


class Lookup(Call):
    text: str
    # The end of a sentence that begins "The look-up ...".
    error: str | None
    seconds: float
    # Set if a replay copied the result from the original run instead of calling the tool.
    reused: NotRequired[bool]


class ModelCall(TypedDict):
    purpose: Purpose
    model: str
    input_tokens: int
    output_tokens: int
    seconds: float
    error: str | None


class Source(TypedDict):
    article: str
    version: int


class Finding(TypedDict):
    """A failed check. `words` is the part of the draft's text that failed, or empty if it is about the whole."""

    check: str
    message: str
    words: str


class Recipients(TypedDict):
    to: str
    cc: list[str]


class CorrectionOf(TypedDict):
    # The id of the recall's fork that found that a correction is needed.
    fork: str
    opening: str


class Draft(TypedDict):
    """A reply as one value, which passes whole between the ticket, a decision and the outbox."""

    # The text as it would be sent, without citations.
    text: str
    kind: Literal["quoted", "written", "staff"]
    # In `cited_text`, `[n]` cites the nth source. Higher numbers cite records, such as the results of look-ups.
    cited_text: str
    sources: list[Source]
    findings: list[Finding]
    # The action that must succeed before this text may be sent.
    action: NotRequired[Call]
    # The ids of the reply's attachments.
    files: NotRequired[list[int]]
    # The category that staff chose for the ticket. None means that no category fits.
    category: NotRequired[str | None]
    # Set when a reply by mail is approved.
    recipients: NotRequired[Recipients]
    # Marks a correction of an earlier reply. The mark stays through edits and redrafts.
    correction: NotRequired[CorrectionOf]


def staff_draft(text: str, sources: list[Source]) -> Draft:
    return Draft(text=text, kind="staff", cited_text=text, sources=sources, findings=[])


def with_action(draft: Draft, call: Call | None) -> Draft:
    changed = draft.copy()
    changed.pop("action", None)
    return {**changed, "action": call} if call else changed


def as_correction(draft: Draft | None, correction: CorrectionOf) -> Draft:
    """Puts the correction's opening before the draft. With no draft, the opening stands alone for staff to finish."""
    draft = draft or staff_draft("", [])
    text, cited = (f"{correction['opening']}\n\n{body}".strip() for body in (draft["text"], draft["cited_text"]))
    return {**draft, "text": text, "cited_text": cited, "correction": correction}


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
    action: DecisionKind
    actor: str
    # What was approved, word for word.
    draft: Draft | None
    # Set if the reviewer corrected the category.
    category: str | None
    # The versions of the cited articles that the reviewer knew of.
    cited: list[Source]
    # With `approve`: a reply URL was set at the time, so only a post to that URL counts as delivery.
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


def new_decision(actor: str, revision: int, action: DecisionKind) -> Decision:
    return Decision(revision=revision, action=action, actor=actor, draft=None, category=None, cited=[])
