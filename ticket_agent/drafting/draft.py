"""What goes into a draft and what comes out. Checkpoints keep the dictionaries, so their keys are a stored format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypedDict

from ticket_agent.knowledge.hits import Hit

Purpose = Literal["triage", "draft", "rewrite"]
# Told the whole text so far, as a model writes it.
OnText = Callable[[str], None]


@dataclass(frozen=True)
class Brief:
    # Oldest first.
    conversation: list[tuple[Literal["customer", "support"], str]]
    subject: str
    language: str
    # Best first, and never empty.
    hits: list[Hit]
    guidance: str
    # A reviewer's, for this draft alone. Staff wrote it and the incident notice, so the checks trust their facts.
    instruction: str = ""
    notice: str = ""


class Source(TypedDict):
    article: str
    version: int


class Finding(TypedDict):
    """A failed check. `words` is the part of the draft's text that failed, or empty if it is about the whole."""

    check: str
    message: str
    words: str


class Draft(TypedDict):
    # As it would be sent.
    text: str
    kind: Literal["quoted", "written", "staff"]
    # `[n]` in `cited_text` stands for the nth source.
    cited_text: str
    sources: list[Source]
    findings: list[Finding]


class ModelCall(TypedDict):
    purpose: Purpose
    model: str
    input_tokens: int
    output_tokens: int
    seconds: float
    error: str | None


@dataclass(frozen=True)
class Drafted:
    draft: Draft | None
    # Why a person must look, in one sentence: the model failed, or a check did. None if the draft may go out.
    problem: str | None
    calls: list[ModelCall]
