def counted(number: int, one: str, many: str | None = None) -> str:
    """Such as "1 ticket" and "1,200 tickets"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
