"""What goes into a draft and what comes out. Checkpoints keep the dictionaries, so their keys are a stored format."""

from typing import Literal, NotRequired, TypedDict

from ticket_agent.storage.types.calls import Call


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


def staff_draft(text: str, sources: list[Source]) -> Draft:
    return Draft(text=text, kind="staff", cited_text=text, sources=sources, findings=[])


def with_action(draft: Draft, call: Call | None) -> Draft:
    changed = draft.copy()
    changed.pop("action", None)
    return {**changed, "action": call} if call else changed


def as_correction(draft: Draft | None, correction: CorrectionOf) -> Draft:
    """The draft after the correction's opening. With no draft, the opening stands alone for staff to finish."""
    draft = draft or staff_draft("", [])
    text, cited = (f"{correction['opening']}\n\n{body}".strip() for body in (draft["text"], draft["cited_text"]))
    return {**draft, "text": text, "cited_text": cited, "correction": correction}
