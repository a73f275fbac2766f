"""Making text from outside fit to store."""

from ticket_agent.base.errors import InvalidInput


def storable(text: str) -> str:
    """Drops NUL, which Postgres refuses, and replaces lone surrogates, which UTF-8 cannot hold, with U+FFFD."""
    return text.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def checked_text(text: str, what: str, longest: int) -> str:
    """Cleans text that a person typed, and refuses it if it is empty or too long. `what` names it in the refusal."""
    text = storable(text).replace("\r\n", "\n").strip()
    if not text:
        raise InvalidInput(f"{what} is empty.")
    if len(text) > longest:
        raise InvalidInput(f"{what} is longer than {longest:,} characters.")
    return text
