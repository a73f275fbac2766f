"""What the commands share. Heavy modules are imported on use, so that `--help` stays quick."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ticket_agent.base.errors import InvalidInput, Refusal

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from ticket_agent.base.settings import Settings
    from ticket_agent.storage.database import Database

ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADING", help="Your table's heading for a column, if it is not NAME."),
]


def printable(text: str) -> str:
    """Replace control characters, so that an article or a ticket cannot send commands to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def say(text: str) -> None:
    typer.echo(printable(text))


@contextmanager
def opened_installation(*, any_schema: bool = False) -> Iterator[tuple[Settings, Database]]:
    from ticket_agent.base.settings import load_settings
    from ticket_agent.operations.stack.connect import open_database
    from ticket_agent.storage.schema import require_current

    settings = load_settings()
    with open_database(settings) as database:
        if not any_schema:
            require_current(database)
        yield settings, database


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the number of items done and their total."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


@contextmanager
def transaction() -> Iterator[Session]:
    with opened_installation() as (_, database), database.transaction() as session:
        yield session


def wait_for_workers(seconds: float) -> None:
    """Sleep between two polls of background work, and raise a Refusal if no worker is there to do it."""
    from ticket_agent.operations.dispatch.presence import queues_without_worker

    time.sleep(seconds)
    with transaction() as session:
        if "background" in queues_without_worker(session):
            raise Refusal("No worker is running for background work. It is stored, and goes on once one is started.")


def refuse_to_overwrite(output: Path | None, *inputs: Path) -> None:
    if output and output.exists() and any(one.exists() and output.samefile(one) for one in inputs):
        raise InvalidInput(f"The predictions would overwrite {output}. Name another file.")
