"""What goes into a draft and what comes out. Checkpoints keep the dictionaries, so their keys are a stored format."""

from typing import Any, Literal, NotRequired, TypedDict

Purpose = Literal["triage", "draft", "rewrite", "summary"]


class Call(TypedDict):
    tool: str
    arguments: dict[str, Any]


class Lookup(Call):
    text: str
    # Completes "The look-up ...".
    error: str | None
    seconds: float
    # A replay took it from the run that it repeats.
    reused: NotRequired[bool]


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
    # The recall's fork that found it to be owed.
    fork: str
    opening: str


class Draft(TypedDict):
    """A reply as one value. It goes whole from the ticket to a decision and the outbox, and comes back whole."""

    # As it would be sent.
    text: str
    kind: Literal["quoted", "written", "staff"]
    # `[n]` in `cited_text` stands for the nth source, and past those for a record.
    cited_text: str
    sources: list[Source]
    findings: list[Finding]
    # What must succeed before this text may leave.
    action: NotRequired[Call]
    # The ids of the attachments that go with it.
    files: NotRequired[list[int]]
    # The category that staff chose with it. None says that no category fits.
    category: NotRequired[str | None]
    # Set when a reply by mail is approved.
    recipients: NotRequired[Recipients]
    # It corrects an earlier reply, and goes on doing so through edits and redrafts.
    correction: NotRequired[CorrectionOf]


class ModelCall(TypedDict):
    purpose: Purpose
    model: str
    input_tokens: int
    output_tokens: int
    seconds: float
    error: str | None
