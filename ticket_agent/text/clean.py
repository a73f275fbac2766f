def storable(text: str) -> str:
    """Postgres takes no NUL, and UTF-8 no lone surrogate: the first is dropped, the second becomes U+FFFD."""
    return text.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
