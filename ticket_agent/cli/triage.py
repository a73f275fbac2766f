"""The `examples` and `categories` commands, and `eval triage`. Imports are local so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated

import typer

from ticket_agent.cli.terminal import ColumnOption, opened_installation, progress_bar, refuse_to_overwrite, say

examples = typer.Typer(help="Teach triage with past tickets.", no_args_is_help=True)
categories = typer.Typer(help="Import and list categories.", no_args_is_help=True)
commands = typer.Typer(no_args_is_help=True)
commands.add_typer(examples, name="examples")
commands.add_typer(categories, name="categories")

NAMES_SHOWN = 10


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
        more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        say(f"New categories, with every reply reviewed: {', '.join(names[:NAMES_SHOWN])}{more}.")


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
    train_rows, test_rows = read_labelled(train, mapping), read_labelled(test, mapping, to_score=True)
    refuse_to_overwrite(predictions, train, test)
    encoder = load_encoder(load_settings())
    with progress_bar("Training and scoring"):
        scored = evaluation.predict(encoder, evaluation.train_on(encoder, train_rows), test_rows)

    for line in evaluation.report(train_rows, scored):
        say(line)
    if predictions:
        rows = ((one.prediction.category, round(one.prediction.confidence, 6)) for one in scored)
        write_table(predictions, ["category", "confidence"], rows)
