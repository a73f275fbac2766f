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


class ModelCall(TypedDict):
    purpose: Purpose
    model: str
    input_tokens: int
    output_tokens: int
    seconds: float
    error: str | None
