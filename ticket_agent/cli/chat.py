"""The `chat` command: a test conversation with the real pipeline, shown as a worker runs it."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID, uuid4

import typer

from ticket_agent.base.errors import InvalidInput, Refusal, validated
from ticket_agent.base.reasons import explain
from ticket_agent.cli.terminal import opened_installation, printable, say

if TYPE_CHECKING:
    from ticket_agent.storage.database import Database

commands = typer.Typer()

POLL_SECONDS = 0.04


@commands.command()
def chat(
    ticket: Annotated[str | None, typer.Argument(help="The number or id of a chat to resume.")] = None,
    email: Annotated[str | None, typer.Option(help="Look-ups run for this customer.")] = None,
    customer_id: Annotated[str | None, typer.Option("--id", help="The same, by your id for the customer.")] = None,
) -> None:
    """Talk to the real pipeline as a customer would. Nothing is delivered, done or counted."""
    from ticket_agent.operations.dispatch.broker import TaskSender, celery_app
    from ticket_agent.operations.dispatch.tasks import Task
    from ticket_agent.tickets.incoming import Customer, IncomingMessage, Submission
    from ticket_agent.tickets.intake import accept

    conversation: str | None = uuid4().hex
    customer = {"id": customer_id, "email": email} if email or customer_id else {"id": f"test-{conversation}"}
    with opened_installation() as (settings, database):
        if ticket:
            conversation, customer = _resume(database, ticket)
        who, tasks, number = validated(Customer, customer), TaskSender(celery_app(settings)), None
        _aside("Write as a customer. Ctrl-D ends the chat.")
        while (text := _prompt()) is not None:
            if text.strip():
                message = validated(IncomingMessage, {"conversation": conversation, "customer": who, "text": text})
                [receipt] = accept(database, [Submission(message, "test")])
                tasks.send(Task.RUN_TICKETS)
                number = _follow(database, receipt.ticket_id)
        if number or ticket:
            _aside(f"\nTo go on later: ticket-agent chat {number or ticket}")


def _resume(database: Database, name: str) -> tuple[str | None, dict[str, Any]]:
    from ticket_agent.tickets.queries import read_ticket, ticket_called

    with database.reading() as session:
        record = read_ticket(session, ticket_called(session, name).id)
    if not record.ticket.is_test:
        raise InvalidInput(f"Ticket {record.ticket.number} is a customer's, not a chat.")
    for message in record.messages:
        say(f"{'you' if message.author == 'customer' else 'assistant'}> {message.text}")
    return record.ticket.conversation, record.ticket.customer


def _prompt() -> str | None:
    if sys.stdin.isatty():
        import readline  # noqa: F401  (gives input() line editing)
    try:
        text = input("you> ")
    except EOFError, KeyboardInterrupt:
        return None
    if not sys.stdin.isatty():
        say(text)
    return text


def _follow(database: Database, ticket_id: UUID) -> int:
    """Shows one turn as a worker runs it. Returns the ticket's number."""
    from ticket_agent.operations.dispatch.presence import queues_without_worker
    from ticket_agent.storage.models.runs import Run
    from ticket_agent.tickets.queries import read_ticket, ticket_events

    screen = _Screen()
    while True:
        with database.reading() as session:
            if (run := session.get(Run, ticket_id)) is None:
                record, outcome = read_ticket(session, ticket_id), ticket_events(session, ticket_id)[-1].detail
                break
            if "tickets" in queues_without_worker(session):
                raise Refusal(f"No worker takes tickets. Start one, and go on with: ticket-agent chat {ticket_id}")
        if run.progress:
            screen.show(run.progress["steps"], run.progress["text"])
        time.sleep(POLL_SECONDS)
    last = record.messages[-1]
    screen.show(outcome["steps"], last.text if last.author == "assistant" else "")
    screen.end_line()
    if outcome["sources"]:
        _aside(f"  Sources: {', '.join(outcome['sources'])}")
    if outcome["action"]:
        _aside(f"  Proposed, and not run: {outcome['action']}")
    if outcome["closed"]:
        _aside("  A rule would close this ticket.")
    elif outcome["reason"]:
        _aside(f"  Would wait for review: {explain(outcome['reason'])}")
    else:
        _aside("  Would be sent at once.")
    return record.ticket.number


class _Screen:
    def __init__(self) -> None:
        self._steps, self._text, self._mid_line = 0, "", False

    def show(self, steps: list[str], text: str) -> None:
        for step in steps[self._steps :]:
            self.end_line()
            _aside(f"  · {step}")
        self._steps = max(self._steps, len(steps))
        # An unfinished citation such as "[1" is held back, because it will be removed once it is complete.
        text = text.rstrip("0123456789").removesuffix("[").rstrip() if text.rstrip("0123456789").endswith("[") else text
        if not text or text == self._text:
            return
        if not (self._mid_line and text.startswith(self._text)):
            self.end_line()
            typer.echo("assistant, rewritten> " if self._text else "assistant> ", nl=False)
            self._text = ""
        typer.echo(printable(text[len(self._text) :]), nl=False)
        self._text, self._mid_line = text, True

    def end_line(self) -> None:
        if self._mid_line:
            typer.echo()
        self._mid_line = False


def _aside(text: str) -> None:
    typer.secho(printable(text), dim=True)
