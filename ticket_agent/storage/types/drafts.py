"""A draft with its sources and findings, and the ways in which one draft is made from another."""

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
