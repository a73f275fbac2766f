"""`examples`, `categories` and `eval triage`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ticket_agent.cli.terminal import ColumnOption, opened_installation, progress_bar, refuse_to_overwrite, say

if TYPE_CHECKING:
    from ticket_agent.knowledge.triage.evaluation import ScoredRow

examples = typer.Typer(help="Teach triage with past tickets.", no_args_is_help=True)
categories = typer.Typer(help="Import and list categories.", no_args_is_help=True)
commands = typer.Typer(no_args_is_help=True)
commands.add_typer(examples, name="examples")
commands.add_typer(categories, name="categories")

ERROR_RATES = (0.01, 0.02, 0.05, 0.1)
THRESHOLDS = (0.8, 0.9, 0.95)
LINES_SHOWN = 10


@examples.command("import")
def import_examples(
    file: Annotated[Path, typer.Argument(help="A table of text,category. An empty category means out of scope.")],
    column: ColumnOption = None,
) -> None:
    """Add past tickets with their categories, and train on them. All are imported or none."""
    from ticket_agent.base.tables import parse_mapping
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.triage import examples

    with opened_installation() as (settings, database), progress_bar("Learning from examples") as progress:
        done = examples.import_examples(database, load_encoder(settings), file, parse_mapping(column or []), progress)
    say(f"Examples: {done.added:,} added, {done.repeated:,} already there, {done.replaced:,} relabelled.")
    if names := done.new_categories:
        more = f" and {len(names) - LINES_SHOWN:,} more" if len(names) > LINES_SHOWN else ""
        say(f"New categories, with every reply reviewed: {', '.join(names[:LINES_SHOWN])}{more}.")


@categories.command("import")
def import_categories(
    file: Annotated[Path, typer.Argument(help="A table of name,description,priority. Only name is needed.")],
    column: ColumnOption = None,
) -> None:
    """Add categories, and update the descriptions and priorities of those that exist."""
    from ticket_agent.base.tables import parse_mapping
    from ticket_agent.knowledge.triage import categories

    with opened_installation() as (_, database), database.transaction() as session:
        done = categories.import_categories(session, file, parse_mapping(column or []))
    say(f"Categories: {done.added:,} added, {done.changed:,} changed.")


@categories.command("list")
def list_categories() -> None:
    """Show each category with its policy, priority and number of examples."""
    from ticket_agent.knowledge.triage import categories

    with opened_installation() as (_, database), database.transaction() as session:
        listed = categories.list_categories(session)
    if not listed:
        say("There are no categories. Add some with `ticket-agent categories import` or `examples import`.")
        return
    say(f"{'Policy':12}{'Priority':10}{'Examples':>8}  Name")
    for category, count in listed:
        policy = f"auto {category.threshold:g}" if category.policy == "auto" else category.policy
        say(f"{policy:12}{category.priority:10}{count:>8,}  {category.name}")


def evaluate(
    train: Annotated[Path, typer.Argument(help="A table of text,category to learn from.")],
    test: Annotated[Path, typer.Argument(help="A table of text,category to score. Empty means out of scope.")],
    predictions: Annotated[Path | None, typer.Option(help="Write category,confidence for each test row here.")] = None,
    column: ColumnOption = None,
) -> None:
    """Train on one file and score on another. Needs no running installation, and changes none."""
    from ticket_agent.base.settings import load_settings
    from ticket_agent.base.tables import parse_mapping, write_table
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.triage import evaluation
    from ticket_agent.knowledge.triage.examples import read_labelled

    mapping = parse_mapping(column or [])
    taught, asked = read_labelled(train, mapping), read_labelled(test, mapping, to_score=True)
    refuse_to_overwrite(predictions, train, test)
    encoder = load_encoder(load_settings())
    with progress_bar("Training and scoring"):
        outcomes = evaluation.predict(encoder, evaluation.train_on(encoder, taught), asked)

    outside = sum(not row.category for row in asked)
    say(f"Trained on {len(taught):,} rows. Scored {len(asked):,}, of which {outside:,} are out of scope.")
    for caveat in evaluation.caveats(taught, asked):
        say(caveat)
    _report_scores(outcomes)
    _report_mistakes(outcomes)
    if predictions:
        rows = ((outcome.prediction.category, round(outcome.prediction.confidence, 6)) for outcome in outcomes)
        write_table(predictions, ["category", "confidence"], rows)


def _report_scores(outcomes: Sequence[ScoredRow]) -> None:
    from ticket_agent.knowledge.triage.evaluation import accuracy, at_threshold, coverage

    say(f"\nAccuracy on rows in scope: {_percent(accuracy(outcomes))}")
    say("\nCoverage, with the threshold picked in hindsight")
    for rate in ERROR_RATES:
        share, threshold = coverage(outcomes, rate)
        above = "" if threshold is None else f", from confidence {threshold:.3f}"
        say(f"  at most {rate:>3.0%} wrong: {share:>6.1%} of rows{above}")
    say("\nAt fixed thresholds")
    for least in THRESHOLDS:
        share, wrong = at_threshold(outcomes, least)
        say(
            f"  confidence {least:.2f}: {share:>6.1%} of rows"
            + ("" if wrong is None else f", {wrong:.1%} of them wrong")
        )


def _report_mistakes(outcomes: Sequence[ScoredRow]) -> None:
    from ticket_agent.knowledge.triage.evaluation import confusions

    if confused := confusions(outcomes):
        say("\nMost confused")
    for (right, chosen), count in confused[:LINES_SHOWN]:
        say(f"  {count:>4}  {right} taken for {chosen}")
    missed = sorted((one for one in outcomes if not one.right), key=lambda one: -one.prediction.confidence)
    if missed:
        say("\nMissed with the most confidence")
    for outcome in missed[:LINES_SHOWN]:
        row, guess = outcome.row, outcome.prediction
        say(f"  {guess.confidence:.2f}  {row.place}: {' '.join(f'{row.subject} {row.text}'.split())[:100]}")
        say(f"        {row.category or 'out of scope'} taken for {guess.category}")


def _percent(share: float | None) -> str:
    return "none to score" if share is None else f"{share:.1%}"
