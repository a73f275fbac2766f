"""Describes a failed model call for staff. The server's own message is never used, because it can quote a key."""

import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import openai

from ticket_agent.base.openai_client import ResponseTooLarge

_BY_STATUS = {
    401: "refused the API key",
    402: "is out of credit",
    403: "may not be used with this API key",
    404: "was not found on its server: check the model's name and base URL",
    408: "timed out on its server",
    413: "was sent more text than it can read",
    429: "is rate-limited",
    503: "is overloaded or still starting (HTTP 503)",
}
# Ollama, vLLM and llama.cpp use these phrases in their error messages.
_NO_TOOLS = ("does not support tools", "--enable-auto-tool-choice", "requires --jinja")
_TOO_LONG = ("context length", "context_length", "context size", "context window")


@dataclass(frozen=True)
class ModelFailure:
    # Completes the sentence "The chat model ...".
    cause: str
    # The seconds that the server asks to wait. It is 0 if the server does not say, and None if a retry cannot help.
    retry_after: float | None = None


def describe_failure(error: Exception) -> ModelFailure:
    if isinstance(error, ResponseTooLarge):
        return ModelFailure("sent far more than any reply needs, and was stopped")
    if isinstance(error, openai.APIConnectionError):
        # This includes APITimeoutError, which is how the aiohttp transport reports a dropped connection.
        return ModelFailure("could not be reached", 0)
    if type(error) is openai.APIError:
        # The stream had an error event after its status of 200 was sent.
        return ModelFailure("failed while it was writing", 0)
    if not isinstance(error, openai.APIStatusError):
        return ModelFailure("sent something that is not a chat answer: check its base URL")
    status = error.status_code
    if "insufficient_quota" in (error.code, error.type):
        return ModelFailure(_BY_STATUS[402])
    if status == 400 and any(words in error.message for words in _TOO_LONG):
        return ModelFailure(_BY_STATUS[413])
    if status in (400, 500) and any(words in error.message for words in _NO_TOOLS):
        return ModelFailure("cannot call tools: choose another, or turn tool calls on in its server")
    cause = _BY_STATUS.get(status) or f"{'failed' if status >= 500 else 'rejected the request'} (HTTP {status})"
    return ModelFailure(cause, _retry_after(error) if status in (408, 429) or status >= 500 else None)


def _retry_after(error: openai.APIStatusError) -> float:
    headers = error.response.headers
    asked = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return parsedate_to_datetime(asked).timestamp() - time.time() if "GMT" in asked else float(asked)
    except ValueError:
        return 0
