from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from ticket_agent.storage.database import Database


@cache
def database() -> "Database":
    from ticket_agent.settings import load_settings
    from ticket_agent.storage.database import Database

    return Database(load_settings())


@contextmanager
def transaction() -> Iterator["Session"]:
    with database().transaction() as session:
        yield session


def say(text: str) -> None:
    """Prints what a customer may have written. Control characters would be commands to the terminal."""
    print("".join(character if character.isprintable() or character == "\n" else " " for character in text))
