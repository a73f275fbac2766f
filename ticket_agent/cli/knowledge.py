"""The `kb` commands and `eval retrieval`. Each imports what it needs when it runs, so that `--help` stays quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ticket_agent.base.reasons import explain
from ticket_agent.cli.terminal import ColumnOption, opened_installation, progress_bar, refuse_to_overwrite, say
from ticket_agent.storage.accounts.roles import COMMAND_LINE

if TYPE_CHECKING:
    from ticket_agent.knowledge.search.hits import Hit

commands = typer.Typer(help="Import, list, search and withdraw articles.", no_args_is_help=True)

LINES_SHOWN = 200


@commands.command("import")
def import_(
    path: Annotated[
        str,
        typer.Argument(
            help="Markdown, HTML or text, a CSV, xlsx or JSON export, a folder, or an address that an extension reads."
        ),
    ],
    column: ColumnOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    withdraw_missing: Annotated[
        bool, typer.Option("--withdraw-missing", help="Withdraw every stored article that PATH lacks.")
    ] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Bring back withdrawn articles although their text is the same.")
    ] = False,
) -> None:
    """Add articles, and new versions of those that changed. Pages that cannot be used are listed and skipped."""
    from ticket_agent.base.tables import parse_mapping
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.importing import importer, report
    from ticket_agent.knowledge.importing.extensions import read_address
    from ticket_agent.knowledge.saving import log_changes

    with opened_installation() as (settings, database), progress_bar("Embedding articles") as progress:
        summary = importer.import_articles(
            database,
            settings,
            load_encoder(settings),
            Path(path) if Path(path).exists() else read_address(path),
            mapping=parse_mapping(column or []),
            withdraw_missing=withdraw_missing,
            restore=restore,
            dry_run=dry_run,
            progress=progress,
        )
        if not dry_run:
            log_changes(database, COMMAND_LINE.name, summary.changes)
    for section in report.sections(summary, dry_run=dry_run):
        _section(f"{section.heading} ({section.option})" if section.option else section.heading, section.lines)
    say(report.headline(summary, dry_run=dry_run))
    if not summary.indexed:
        say("Chroma is not answering. Workers fill it when it is back, and until then every reply waits for review.")


@commands.command("list")
def list_() -> None:
    """List the articles, one a line: id, version, status and title."""
    from ticket_agent.knowledge.articles import current_articles

    with opened_installation() as (_, database), database.transaction() as session:
        articles = current_articles(session).values()
    width = min(max((len(one.article_id) for one in articles), default=0), 40)
    lines = [f"{one.article_id:{width}}  v{one.version:<3} {one.status:9}  {one.title}" for one in articles]
    say("\n".join(lines) or "There are no articles yet. Add some with `ticket-agent kb import PATH`.")


@commands.command("search")
def search_(
    question: str,
    category: Annotated[str | None, typer.Option(help="The category that triage would give it.")] = None,
    earlier: Annotated[str, typer.Option(help="What the customer asked before, if this is a follow-up.")] = "",
) -> None:
    """Show the articles that a ticket with this question would get."""
    from ticket_agent.base.text.cleaning import storable
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.base.text.question import RawQuestion, read_questions
    from ticket_agent.knowledge.search.index import ChromaIndex
    from ticket_agent.knowledge.search.retrieval import Query, search
    from ticket_agent.knowledge.search.snapshot import load_snapshot

    with opened_installation() as (settings, database):
        encoder = load_encoder(settings)
        [read] = read_questions(encoder, [RawQuestion(storable(question), earlier=storable(earlier))])
        [found] = search(load_snapshot(database, encoder), [Query(read, category)], ChromaIndex(settings))
    say("\n".join(map(_describe_hit, found.hits)) or "No published article fits.")
    _section("Internal, for staff only", [_describe_hit(hit) for hit in found.internal])
    if found.doubt:
        say(f"A reply would wait for review. {explain(found.doubt)}")


@commands.command()
def withdraw(ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> None:
    """Stop using articles. Their versions are kept."""
    from ticket_agent.knowledge.saving import log_changes, withdraw_articles

    with opened_installation() as (_, database):
        changes = withdraw_articles(database, ids)
        log_changes(database, COMMAND_LINE.name, changes)
    _section("Withdrawn", [f"{change.article.id}: {change.article.title}" for change in changes])
    if not changes:
        say("Already withdrawn.")


@commands.command()
def prune() -> None:
    """Delete the vectors of encoders other than the configured one."""
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.search.index import ChromaIndex

    with opened_installation() as (settings, database):
        encoders = ChromaIndex(settings).prune(database, load_encoder(settings))
    _section("Deleted the vectors of", encoders)
    if not encoders:
        say("No other encoder has vectors.")


def evaluate(
    articles: Annotated[Path, typer.Argument(help="Anything that `kb import` takes.")],
    queries: Annotated[Path, typer.Argument(help="A table of text,article. An empty article means that none fits.")],
    predictions: Annotated[Path | None, typer.Option(help="Write each query's best guess to this CSV file.")] = None,
    column: ColumnOption = None,
) -> None:
    """Score retrieval on questions whose articles you know. Nothing stored is read or changed."""
    from ticket_agent.base.settings import load_settings
    from ticket_agent.base.tables import parse_mapping, write_table
    from ticket_agent.base.text.encoder import load_encoder
    from ticket_agent.knowledge.importing.sources import read_articles
    from ticket_agent.knowledge.search import evaluation
    from ticket_agent.knowledge.search.snapshot import snapshot_of

    refuse_to_overwrite(predictions, articles, queries)
    mapping = parse_mapping(column or [])
    query_mapping = {name: mapping.pop(name) for name in mapping.keys() & {"text", "article", "subject", "earlier"}}
    source, labelled = read_articles(articles, mapping), evaluation.read_queries(queries, query_mapping)
    known = source.articles
    _section("Skipped", list(map(str, source.skipped)))
    with progress_bar("Embedding articles") as progress:
        scored = evaluation.score_queries(snapshot_of(load_encoder(load_settings()), known, progress), labelled)
    if predictions:
        write_table(predictions, ["article"], [[one.guess] for one in scored])

    say(f"{len(labelled)} questions, {len(known)} articles")
    for measure, (count, total) in evaluation.measures(scored).items():
        if total:
            say(f"{measure:34}{count / total:7.1%}  ({count} of {total})")
    findable = {"", *(article.id for article in known if article.status == "published")}
    _section("Expected, but no published article", sorted({query.article for query in labelled} - findable))
    _section("Missed, the most confident first", evaluation.describe_misses(scored))


def _describe_hit(hit: Hit) -> str:
    return f"{hit.fit:.2f}  {hit.article} v{hit.version}: {hit.title}\n      {' '.join(hit.passage.split())[:200]}"


def _section(heading: str, lines: Sequence[str]) -> None:
    if lines:
        more = [f"… and {len(lines) - LINES_SHOWN} more"] if len(lines) > LINES_SHOWN else []
        say("\n  ".join([f"{heading}:", *lines[:LINES_SHOWN], *more]))
