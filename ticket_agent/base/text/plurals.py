"""Numbers with their nouns."""


def counted(number: int, one: str, many: str | None = None) -> str:
    """Gives "1 ticket" or "1,200 tickets"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
