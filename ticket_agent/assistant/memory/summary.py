"""What a thread keeps of the messages before its window. It has a fixed size, and each step reads only what is new."""

from collections.abc import Sequence
from typing import TypedDict

from ticket_agent.assistant.memory.facts import Fact, Speaker, with_facts_of


class Summary(TypedDict):
    facts: list[Fact]
    # The id of the last message that the facts cover.
    facts_through: int
    # The chat model's account, and the id of the last message in it.
    text: str
    text_through: int


NOTHING_YET = Summary(facts=[], facts_through=0, text="", text_through=0)


def with_messages(summary: Summary, messages: Sequence[tuple[int, Speaker, str]]) -> Summary:
    new = [message for message in messages if message[0] > summary["facts_through"]]
    if not new:
        return summary
    facts = with_facts_of(summary["facts"], ((speaker, text) for _, speaker, text in new))
    return {**summary, "facts": facts, "facts_through": new[-1][0]}
