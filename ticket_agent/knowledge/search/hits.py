"""What a search returns. These types are kept apart so that importing them loads none of the search code."""

from dataclasses import dataclass

from ticket_agent.base.reasons import Reason


@dataclass(frozen=True)
class Hit:
    article: str
    version: int
    title: str
    # The whole article as plain text, and the part of it that matched.
    text: str
    passage: str
    # From 0 to 1: how well the article fits the question.
    fit: float
    language: str | None = None
    url: str | None = None


@dataclass(frozen=True)
class Retrieval:
    # Published articles that fit, best first. Empty when nothing does.
    hits: list[Hit]
    # Internal articles that fit: for staff to read, never for a draft.
    internal: list[Hit]
    # Set when a draft from these hits must not go out unreviewed, such as while the index is rebuilt.
    doubt: Reason | None = None
