from ticket_agent.base.errors import InvalidInput


def storable(text: str) -> str:
    """Postgres takes no NUL, and UTF-8 no lone surrogate: the first is dropped, the second becomes U+FFFD."""
    return text.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def checked_text(text: str, what: str, longest: int) -> str:
    """Text from a person, ready to store. Browsers send a text area's line breaks as CRLF."""
    text = storable(text).replace("\r\n", "\n").strip()
    if not text:
        raise InvalidInput(f"{what} is empty.")
    if len(text) > longest:
        raise InvalidInput(f"{what} is longer than {longest:,} characters.")
    return text
