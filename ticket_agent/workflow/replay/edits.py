from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ticket_agent.tickets.decisions import LONGEST_INSTRUCTION, MOST_ARTICLES
from ticket_agent.tickets.incoming import CleanText, RequiredText


def _article_id(source: Any) -> Any:
    """A draft's sources can be passed back as they came."""
    return source.get("article") if isinstance(source, dict) else source


class Edits(BaseModel):
    """Everything that a fork can change. A decision is not among them."""

    model_config = ConfigDict(extra="forbid")

    category: CleanText | None = None
    sources: list[Annotated[CleanText, BeforeValidator(_article_id)]] | None = Field(
        None, min_length=1, max_length=MOST_ARTICLES, description="Ids of the articles to draft from."
    )
    text: Annotated[RequiredText, Field(max_length=8000)] | None = Field(
        None, description="Replaces the customer's text."
    )
    instruction: Annotated[RequiredText, Field(max_length=LONGEST_INSTRUCTION)] | None = None
