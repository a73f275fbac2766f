"""The `backtest` commands."""

from pathlib import Path
from typing import Annotated

import typer

from ticket_agent.base.errors import InvalidInput, Refusal, validated
from ticket_agent.cli.terminal import progress_bar, say, transaction, wait_for_workers
from ticket_agent.storage.accounts.roles import COMMAND_LINE

commands = typer.Typer(help="Try a change on past tickets, with nothing live affected.", no_args_is_help=True)

Number = Annotated[int, typer.Argument(min=1, max=2**62)]
Csv = Annotated[Path | None, typer.Option(help="Also write one row a ticket to this file.")]


@commands.command()
def run(
    threshold: Annotated[list[str] | None, typer.Option(metavar="CATEGORY=0.8", help="Auto-send above this.")] = None,
    articles: Annotated[Path | None, typer.Option(help="New or changed articles, as `kb import` takes them.")] = None,
    withdraw: Annotated[list[str] | None, typer.Option(help="An article's id.")] = None,
    guidance: Annotated[Path | None, typer.Option(help="A text file.")] = None,
    model: Annotated[str | None, typer.Option(help="Another model on the configured server.")] = None,
    tickets: Annotated[int, typer.Option(help="How many of the latest.")] = 1000,
    csv: Csv = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before calling the chat model.")] = False,
) -> None:
    """Start a backtest and wait for its report. It goes on if you leave."""
    from ticket_agent.base.settings import load_settings
    from ticket_agent.base.tables.files import read_text
    from ticket_agent.knowledge.importing.sources import ArticleSet, read_articles
    from ticket_agent.workflow.replay.backtests import planning, reports

    if any("=" not in pair for pair in threshold or []):
        raise InvalidInput("Give a threshold as CATEGORY=0.8.")
    source = read_articles(articles) if articles else ArticleSet()
    changed = [
        {
            "id": article.id,
            "title": article.title,
            "text": article.text or None,
            "status": article.status if source.pages[article.id].states_status else None,
        }
        for article in source.articles
    ]
    candidate = {
        "policies": {name: {"threshold": value} for name, value in (pair.rsplit("=", 1) for pair in threshold or [])},
        "articles": changed + [{"id": article, "status": "withdrawn"} for article in withdraw or []],
        "guidance": read_text(guidance) if guidance else None,
        "model": model,
    }
    with transaction() as session:
        change = validated(planning.Candidate, candidate)
        planned = planning.plan_backtest(session, COMMAND_LINE, load_settings(), change, tickets)
        report = reports.read_report(session, planned.id)
    print(f"Backtest {planned.id}: {report.cost}")
    if report.expected_calls and not yes:
        typer.confirm("Start it?", abort=True)
    with transaction() as session:
        planning.start_backtest(session, COMMAND_LINE, planned.id)
    show(planned.id, csv=csv)


@commands.command()
def show(
    number: Number,
    group: Annotated[str | None, typer.Option(help="List the tickets behind one line of the report.")] = None,
    csv: Csv = None,
) -> None:
    """Print a backtest's report, once it has finished."""
    from ticket_agent.base.tables import write_table
    from ticket_agent.workflow.replay.backtests import reports

    with progress_bar("Running") as progress:
        while True:
            with transaction() as session:
                report = reports.read_report(session, number)
            if report.status != "running":
                break
            progress(report.tickets - report.running, report.tickets)
            wait_for_workers(0.3)
    verb = "has" if report.status == "failed" else "is"
    print(report.headline if report.status == "done" else f"This backtest {verb} {report.status}.")
    for name, count, words in report.lines:
        print(f"{'  ' * name.count('.')}{count:>7,} {words} ({name})")
    with transaction() as session:
        for case, ticket_number in reports.cases_in(session, number, group) if group else []:
            say(f"#{ticket_number}  {' '.join((case.question or '').split())[:100]}")
        if csv:
            write_table(csv, *reports.as_table(session, number))
    if report.status == "failed":
        raise Refusal(report.headline)


@commands.command()
def cancel(number: Number) -> None:
    """Stop a backtest. What has finished stays in its report."""
    from ticket_agent.workflow.replay.backtests.planning import cancel_backtest

    with transaction() as session:
        cancel_backtest(session, COMMAND_LINE, number)
