"""The commands for a ticket's history, forks, recalls and reruns."""

from textwrap import indent, shorten
from typing import Annotated, Literal
from uuid import UUID

import typer

from ticket_agent.base.errors import InvalidInput, Refusal, validated
from ticket_agent.base.text.plurals import counted
from ticket_agent.cli.terminal import opened_installation, say, transaction, wait_for_workers
from ticket_agent.storage.accounts.roles import COMMAND_LINE

commands = typer.Typer()

TicketName = Annotated[str, typer.Argument(help="A ticket's number or id.")]


@commands.command()
def graph(ticket: Annotated[str | None, typer.Argument(help="Marks the path that this ticket took.")] = None) -> None:
    """Print the graph that tickets go through."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.diagram import as_text, path_taken
    from ticket_agent.workflow.replay.history import read_history

    if ticket is None:
        return print(as_text())
    with transaction() as session:
        return print(as_text(path_taken(read_history(session, ticket_called(session, ticket).id))))


@commands.command()
def history(ticket: TicketName, raw: Annotated[bool, typer.Option(help="Print each state as JSON.")] = False) -> None:
    """Print every step that a ticket took, with its checkpoint."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.history import read_history
    from ticket_agent.workflow.replay.timeline import timeline

    with transaction() as session:
        steps = timeline(read_history(session, ticket_called(session, ticket).id))
    for step in steps:
        cost = [] if step.seconds is None else [f"took {step.seconds:.3f} s and {step.tokens} tokens"]
        saved = step.checkpoint
        say(f"{saved.id}  {saved.created_at:%Y-%m-%d %H:%M:%S}  {step.actor}: {shorten(step.summary, 200)}")
        facts = cost + [f"saw {name.lower()}: {value}" for name, value in step.saw.items()]
        facts += [f"{name} = {shorten(now, 100) or 'none'}" for name, (_, now) in step.changes.items()]
        say(indent(saved.as_json() if raw else "\n".join(facts), "    "))


@commands.command()
def fork(
    ticket: TicketName,
    checkpoint: Annotated[
        str | None, typer.Argument(help="From `history`. By default the latest turn's start.")
    ] = None,
    category: str | None = None,
    source: Annotated[list[str] | None, typer.Option(help="An article to draft from. Repeat for more.")] = None,
    text: Annotated[str | None, typer.Option(help="Replaces the customer's text.")] = None,
    instruction: str | None = None,
    articles: Annotated[Literal["today", "then"], typer.Option(help="Today's, or those of the time.")] = "today",
) -> None:
    """Run a ticket again from a checkpoint, with or without edits. Nothing is sent."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.forks import forks
    from ticket_agent.workflow.replay.history import read_history
    from ticket_agent.workflow.replay.timeline import compare

    edits = validated(forks.Edits, {"category": category, "sources": source, "text": text, "instruction": instruction})
    with transaction() as session:
        ticket_id = ticket_called(session, ticket).id
        checkpoints = read_history(session, ticket_id)
        starts = [saved.id for saved in checkpoints if saved.next == ["classify"]]
        if not (checkpoint or starts):
            raise InvalidInput("This ticket has not been classified. Name one of its checkpoints.")
        made = forks.start_fork(session, COMMAND_LINE, ticket_id, checkpoint or starts[-1], edits, articles)
    print(f"Fork {made.id}", flush=True)
    while made.status == "running":
        wait_for_workers(0.2)
        with transaction() as session:
            made = forks.find_fork(session, ticket_id, made.id)
    if made.status == "failed":
        raise Refusal(f"The fork failed: {made.last_error}.")
    with transaction() as session:
        changes = compare(forks.original_of(checkpoints, made).state, read_history(session, made.id)[-1].state)
    for name, (was, now) in changes.items():
        say(f"\n{name}\n{indent(was or 'none', '- ')}\n{indent(now or 'none', '+ ')}")
    print("" if changes else "Nothing differs.")
    print(f"To put its draft in review: ticket-agent adopt {ticket_id} {made.id}")


@commands.command()
def adopt(ticket: TicketName, fork: UUID) -> None:
    """Put a fork's draft in review on its ticket."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.forks import forks

    with transaction() as session:
        adopted = forks.adopt(session, COMMAND_LINE, ticket_called(session, ticket).id, fork)
    doing = "going into review" if adopted.status == "queued" else "being made again, for review"
    print(f"The draft is {doing} on ticket {adopted.number}.")


@commands.command()
def corrections() -> None:
    """List the corrections that are owed, each with the ticket and fork that `adopt` and `dismiss` take."""
    from ticket_agent.workflow.replay.recalls.states import STATES, owed_corrections

    with transaction() as session:
        owed = owed_corrections(session)
    for one in owed:
        say(f"#{one.number}  {one.id}  {STATES[one.state]}  {one.article}  {shorten(one.subject, 50)}")
    if not owed:
        print("No correction is owed.")


@commands.command()
def dismiss(ticket: TicketName, fork: UUID) -> None:
    """Say that a customer is not to get a recall's correction."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.forks import forks

    with transaction() as session:
        dismissed = forks.dismiss(session, COMMAND_LINE, ticket_called(session, ticket).id, fork)
    print(f"The correction on ticket {dismissed.number} is dismissed.")


@commands.command()
def recall(
    article: str,
    version: Annotated[int, typer.Argument(help="The version that was wrong.", min=1, max=2**31 - 1)],
    preface: Annotated[
        str | None, typer.Option(help="Opens each correction, instead of an apology in English.")
    ] = None,
    leave_out: Annotated[list[str] | None, typer.Option(metavar="TICKET", help="Gets no correction.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="TICKET", help="Gets one, though it was skipped.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Put corrections in review for the replies that passed on the mistake in a version of an article."""
    from ticket_agent.tickets.queries import ticket_called
    from ticket_agent.workflow.replay.recalls import recalls
    from ticket_agent.workflow.replay.recalls.affected import EXPOSURES, find_affected
    from ticket_agent.workflow.replay.recalls.corrections import PREFACE

    with transaction() as session:
        left_out, included = (
            {ticket_called(session, name).id for name in names or []} for names in (leave_out, include)
        )
        found = find_affected(session, recalls.recallable(session, article, version))
    chosen = ({affected.ticket_id for affected in found if affected.is_misled} | included) - left_out
    for affected in found:
        act = "correct" if affected.ticket_id in chosen else "skip   "
        text = shorten(affected.excerpt or affected.reply.text, 100)
        say(f"{act}  #{affected.number}  {affected.reply.created_at:%Y-%m-%d}  {EXPOSURES[affected.exposure]}: {text}")
    if not yes:
        print("To choose otherwise, answer no and use --leave-out or --include.")
        typer.confirm(f"Draft {counted(len(chosen), 'correction')}? Nothing is sent without review.", abort=True)
    with opened_installation() as (_, database):
        with database.transaction() as session:
            opening = PREFACE if preface is None else preface
            started = recalls.start_recall(
                session, COMMAND_LINE, article, version, opening, leave_out=left_out, include=included
            )
        recalls.refresh_drafts(database, COMMAND_LINE, started)
    while True:
        with transaction() as session:
            report = recalls.read_recall(session, started.id)
        if not report.counts["running"]:
            break
        wait_for_workers(0.5)
    print(report.headline)


@commands.command()
def rerun() -> None:
    """After an outage: redraft the tickets that failed, and send again what was approved but did not arrive."""
    from ticket_agent.tickets.reruns import rerun_failed

    with opened_installation() as (_, database):
        print(rerun_failed(database, COMMAND_LINE))
