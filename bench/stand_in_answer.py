"""What a stand-in chat model answers to the product's prompts. It imports nothing of the product, and costs little."""

import re
from typing import Any

# The first source's text, after its title.
_SOURCE = re.compile(r'<source number="1">\n[^\n]*\n(.*?)\n(?:Link: \S+\n)?</source>', re.DOTALL)
_CATEGORY = re.compile(r"<categories>\n- (.*?): ")
_WHOLE_SENTENCES = re.compile(r".{20,400}(?:(?<!\d)[.!?](?=\s|$)|[。！？])", re.DOTALL)


def answer_text(request: dict[str, Any]) -> str:
    """The first candidate for triage. For a draft, the start of the first source, cited and never translated."""
    prompt = request["messages"][1]["content"]
    if category := _CATEGORY.match(prompt):
        return category[1]
    source = _SOURCE.match(prompt)
    if not source:
        return "NO_ANSWER"
    start = _WHOLE_SENTENCES.match(source[1])
    return f"{start[0] if start else source[1]} [1]"


def completion(request: dict[str, Any], text: str | None = None, finish_reason: str = "stop") -> dict[str, Any]:
    """The body of the answer to a decoded `POST /v1/chat/completions`."""
    text = answer_text(request) if text is None else text
    read, written = sum(len(message["content"]) for message in request["messages"]) // 4, len(text) // 4
    return {
        "id": "stand-in",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
