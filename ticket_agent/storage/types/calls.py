"""Records of calls to tools and to the chat model."""

from typing import Any, Literal, NotRequired, TypedDict

Purpose = Literal["triage", "draft", "rewrite", "summary"]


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
