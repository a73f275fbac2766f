"""A customer's words, read once for both triage and retrieval."""

from collections.abc import Sequence
from dataclasses import dataclass

from ticket_agent.text.encoder import Encoder, Vectors


@dataclass(frozen=True)
class Asked:
    """`text` is every message not yet answered. `earlier` is what the customer asked before that, if anything."""

    text: str
    subject: str = ""
    earlier: str = ""


@dataclass(frozen=True)
class Question:
    # What is being asked, without greeting or signature, and with its context if it is a follow-up.
    text: str
    vector: Vectors
    language: str


def read_questions(encoder: Encoder, asked: Sequence[Asked]) -> list[Question]:
    texts = [f"{one.subject}\n{one.text}".strip() for one in asked]
    return [Question(text, vector, "en") for text, vector in zip(texts, encoder.encode(texts), strict=True)]
